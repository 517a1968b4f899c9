"""Downloads and build products that outlive a checkout."""

import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def say(message: str) -> None:
    """Report progress on stderr, so that a command's own output stays clean."""
    print(f"==> {message}", file=sys.stderr, flush=True)


def cache_dir() -> Path:
    if chosen := os.environ.get("BROKERCONFIG_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "brokerconfig"


def fingerprint(*parts: str | bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return digest.hexdigest()[:12]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Exclude other processes and threads. The kernel frees the lock if its holder dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for the process that holds {path}")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The cache's directory `name`, which `fill` populates the first time that it is asked for."""
    directory = cache_dir() / name
    # A marker and not a rename, since conda packages have their final path written into them.
    complete = directory / ".complete"
    if not complete.exists():
        with locked(cache_dir() / "locks" / name):
            if not complete.exists():
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir(parents=True)
                fill(directory)
                complete.touch()
    return directory
