"""The output of `import`: resources on standard output, and the report on standard error."""

import sys
from collections import Counter

from brokerconfig.cli import printing, problems
from brokerconfig.engines.importing import CannotImportError, Fate, Place
from brokerconfig.importing.assembling import ImportOutcome
from brokerconfig.manifests.problems import InputProblem, Severity
from brokerconfig.manifests.writing import as_yaml
from brokerconfig.wording import counted

_STYLES = {Fate.KEPT: "green", Fate.TRANSLATED: "cyan", Fate.DERIVED: "dim", Fate.REJECTED: "bold red"}
_WIDEST_KEY = 48


def show(outcome: ImportOutcome, as_json: bool) -> None:
    rows = _rows(outcome)
    if as_json:
        printing.show_json({"apiVersion": "v1", "kind": "List", "items": outcome.bodies})
        keys = [
            {
                "key": key,
                "fate": fate,
                "reason": reason,
                "sources": [str(place) for place in places if place.source],
            }
            for (fate, key, reason), places in rows.items()
        ]
        secret = {"name": outcome.secret, "keys": list(outcome.secret_keys)} if outcome.secret_keys else None
        report = {"keys": keys, "secret": secret, "notes": outcome.notes}
        printing.show_json(problems.as_json(outcome.warnings) | report, err=True)
        return
    sys.stdout.write(as_yaml(outcome.bodies))
    sys.stdout.flush()
    width = min(_WIDEST_KEY, max((len(key) for _, key, _ in rows), default=0))
    places = {row: _where(found) for row, found in rows.items()}
    widest = max(map(len, places.values()), default=0)
    counts = Counter(fate for fate, _, _ in rows)
    tally = ", ".join(f"{counts[fate]} {fate}" for fate in Fate)
    lines: list[printing.Line] = [
        [(f"{fate:<12}", _STYLES[fate]), f"{key:<{width}}  ", (f"{where:<{widest}}  ", "dim"), reason]
        for (fate, key, reason), where in places.items()
    ]
    lines += [*map(problems.as_line, problems.in_order(outcome.warnings)), *problems.as_notes(outcome.notes)]
    printing.show([*lines, [f"{counted(len(outcome.bodies), 'resource')}: {tally}"]], err=True)


def show_failure(error: CannotImportError, as_json: bool) -> None:
    problem = InputProblem(Severity.DENIED, str(error), error.place.source, error.place.line)
    if as_json:
        printing.show_json(problems.as_json([problem]), err=True)
    else:
        printing.show([problems.as_line(problem)], err=True)


def _rows(outcome: ImportOutcome) -> dict[tuple[Fate, str, str], list[Place]]:
    """One row for all the brokers that share a key's fate. Rejected keys come last, where they are seen."""
    rows: dict[tuple[Fate, str, str], list[Place]] = {}
    for entry in sorted(outcome.entries, key=lambda entry: list(Fate).index(entry.fate)):
        rows.setdefault((entry.fate, entry.key, entry.reason), []).append(entry.place)
    return {row: list(dict.fromkeys(places)) for row, places in rows.items()}


def _where(places: list[Place]) -> str:
    return f"{places[0]} +{len(places) - 1}" if len(places) > 1 else str(places[0])
