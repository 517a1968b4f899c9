"""Puts an engine's start script together, and finds in a log why a start has failed."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import resources

_INCLUDE = re.compile(r"# @([A-Z_]+)@\n")
_REFUSAL = re.compile(r"^Cannot start: (.+)$", re.MULTILINE)
_THROWABLE = re.compile(
    r"^(?:Caused by: |Exception in thread \S+ )?((?:[a-z]\w*\.)+\w*(?:Exception|Error)\b.*)"
)
_LOGGED_ERROR = re.compile(r"\b(?:ERROR|FATAL)\b\s+(.*)")


@cache
def start_script(package: str) -> str:
    return with_includes((resources.files(package) / "start.sh").read_text(), package)


def with_includes(script: str, package: str = __package__) -> str:
    """Replaces each line `# @NAME@` with name.sh, from the engine's folder or else from this one."""

    def included(line: re.Match[str]) -> str:
        files = (resources.files(folder) / f"{line[1].lower()}.sh" for folder in (package, __package__))
        return next(file for file in files if file.is_file()).read_text()

    return _INCLUDE.sub(included, script)


def failed_check(log: str) -> str:
    """What the image or the pod lacks and what to set, if start_checks.sh gave up."""
    found = _REFUSAL.search(log)
    return found[1] if found else ""


def last_error(lines: Sequence[str]) -> str:
    """The last Java exception, which is the root cause of the last trace; or else the last error logged."""
    for pattern in (_THROWABLE, _LOGGED_ERROR):
        for line in reversed(lines):
            if found := pattern.search(line):
                return found[1].strip()
    return ""
