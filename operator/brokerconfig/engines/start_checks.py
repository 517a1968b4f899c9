"""The checks with which a start script says what its image or its pod lacks."""

import re
from importlib import resources

_REFUSAL = re.compile(r"^Cannot start: (.+)$", re.MULTILINE)


def with_start_checks(script: str) -> str:
    return script.replace(
        "# @START_CHECKS@\n", (resources.files(__package__) / "start_checks.sh").read_text()
    )


def failed_check(log: str) -> str:
    """What is lacking and what to set, if the script gave up."""
    found = _REFUSAL.search(log)
    return found[1] if found else ""
