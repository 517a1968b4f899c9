"""Running a program so that a failure shows what it printed."""

import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path


class CommandFailed(subprocess.CalledProcessError):
    def __str__(self) -> str:
        output = f"{self.stdout or ''}{self.stderr or ''}".rstrip()
        return f"`{shlex.join(self.cmd)}` exited with {self.returncode}\n{output}"


def run(
    *command: str | Path,
    input: str | None = None,
    check: bool = True,
    timeout: float | None = None,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    done = subprocess.run(
        words, input=input or "", capture_output=True, text=True, timeout=timeout, env=env, cwd=cwd
    )
    if check and done.returncode:
        raise CommandFailed(done.returncode, words, done.stdout, done.stderr)
    return done
