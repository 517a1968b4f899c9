"""Problems as text, as JSON and as GitHub's annotations."""

from collections.abc import Iterable, Sequence

from brokerconfig.cli.printing import Line, printable
from brokerconfig.manifests.problems import InputProblem, Severity
from brokerconfig.wording import counted

_LABELS = {
    Severity.DENIED: ("error", "bold red"),
    Severity.STALLS: ("would stall", "bold red"),
    Severity.WARNING: ("warning", "bold yellow"),
}


def in_order(problems: Iterable[InputProblem]) -> list[InputProblem]:
    return sorted(dict.fromkeys(problems), key=lambda problem: (problem.file, problem.line or 0))


def as_line(problem: InputProblem) -> Line:
    place = f"{problem.file}:{problem.line}" if problem.line else problem.file
    return [(f"{place}: " if place else "", "bold"), _LABELS[problem.severity], f": {_sentence(problem)}"]


def as_notes(notes: Iterable[str], indent: str = "") -> list[Line]:
    return [[indent, ("note: ", "dim"), note] for note in dict.fromkeys(notes)]


def as_json(problems: Sequence[InputProblem]) -> dict[str, object]:
    def as_dict(problem: InputProblem) -> dict[str, object]:
        return {
            "severity": problem.severity,
            "file": problem.file or None,
            "line": problem.line,
            "object": problem.subject or None,
            "field": problem.field or None,
            "message": problem.message,
        }

    return {
        "valid": not any(problem.fails for problem in problems),
        "faults": [as_dict(problem) for problem in problems if problem.fails],
        "warnings": [as_dict(problem) for problem in problems if not problem.fails],
    }


def as_annotation(problem: InputProblem) -> Line:
    in_file = problem.file and not problem.file.startswith("<")
    place = {"file": problem.file, "line": problem.line} if in_file else {}
    fields = {**place, "title": f"brokerconfig: {_LABELS[problem.severity][0]}"}
    written = ",".join(
        f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in fields.items()
        if value
    )
    return [f"::{'error' if problem.fails else 'warning'} {written}::{_escaped(_sentence(problem))}"]


def tally(problems: Sequence[InputProblem]) -> str:
    faults = sum(problem.fails for problem in problems)
    unchecked = sum(problem.unchecked and not problem.fails for problem in problems)
    warnings = len(problems) - faults - unchecked
    parts = [counted(faults, "fault")] if faults else [] if unchecked else ["no faults"]
    parts += [f"{counted(unchecked, 'object')} not checked"] if unchecked else []
    return ", ".join([*parts, *([counted(warnings, "warning")] if warnings else [])])


def _sentence(problem: InputProblem) -> str:
    return ": ".join(filter(None, (problem.subject, problem.field, problem.message)))


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")
