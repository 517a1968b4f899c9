from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from devtools.cache import cached


@pytest.fixture(autouse=True)
def empty_cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("BROKERCONFIG_CACHE", str(tmp_path))


def test_concurrent_callers_fill_an_entry_once() -> None:
    filled: list[Path] = []

    with ThreadPoolExecutor(8) as pool:
        directories = set(pool.map(lambda _: cached("tool", filled.append), range(32)))

    assert filled == list(directories)


def test_an_interrupted_download_is_started_afresh() -> None:
    def interrupted(directory: Path) -> None:
        (directory / "half").touch()
        raise ConnectionError

    with pytest.raises(ConnectionError):
        cached("tool", interrupted)
    directory = cached("tool", lambda directory: (directory / "whole").touch())

    assert [path.name for path in directory.glob("[!.]*")] == ["whole"]
