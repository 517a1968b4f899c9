"""Finding and ending one process without ever taking another for it."""

import os
import select
import signal
from contextlib import suppress
from pathlib import Path


def identity(pid: int) -> str | None:
    """A live process's id, start time and boot: an id alone is given out again."""
    try:
        # The fields after the name, which may itself hold spaces and brackets.
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None if fields[0] == "Z" else f"{pid} {fields[19]} {boot}"


def find(record: Path) -> int | None:
    """The id of the process whose identity is in `record`, if it still runs."""
    try:
        recorded = record.read_text()
        pid = int(recorded.partition(" ")[0])
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return pid if identity(pid) == recorded else None


def kill(record: Path, timeout: float = 60) -> None:
    """Kill the recorded process, if it still runs, and wait until it has ended."""
    if (pid := find(record)) is None:
        return
    with suppress(ProcessLookupError), os.fdopen(os.pidfd_open(pid)) as handle:
        signal.pidfd_send_signal(handle.fileno(), signal.SIGKILL)
        if not select.select([handle], [], [], timeout)[0]:
            raise TimeoutError(f"process {pid} has not ended {timeout:g} s after SIGKILL")
