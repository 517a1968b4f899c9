import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from devtools.sandbox import process


@pytest.fixture
def child() -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        yield child


def test_a_recorded_process_is_found_until_it_is_killed(
    child: subprocess.Popen[bytes], tmp_path: Path
) -> None:
    record = tmp_path / "pid"
    record.write_text(process.identity(child.pid) or "")
    assert process.find(record) == child.pid

    process.kill(record)

    assert process.find(record) is None
    assert child.wait() == -signal.SIGKILL


def test_a_later_process_with_the_same_id_is_left_alone(
    child: subprocess.Popen[bytes], tmp_path: Path
) -> None:
    pid, started, boot = (process.identity(child.pid) or "").split()
    record = tmp_path / "pid"
    record.write_text(f"{pid} {int(started) - 1} {boot}")

    process.kill(record)

    assert child.poll() is None


def test_a_missing_or_empty_record_means_that_nothing_runs(tmp_path: Path) -> None:
    (tmp_path / "empty").touch()

    assert process.find(tmp_path / "empty") is None
    assert process.find(tmp_path / "missing") is None
