"""`brokerconfig import --bootstrap`: the resources on standard output, and what to know on standard error."""

import contextlib
import json
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from ipaddress import ip_address
from pathlib import Path

from brokerconfig.api.names import READABLE_LABEL
from brokerconfig.cli import printing, problems
from brokerconfig.cli.dialling import client_of, with_brokers
from brokerconfig.cli.options import give_up
from brokerconfig.cli.printing import Line
from brokerconfig.engines.interface import Engine
from brokerconfig.importing.external import ExternalImport, ExternalRequest, import_external
from brokerconfig.manifests.documents import MAX_VALUES
from brokerconfig.manifests.objects import CLUSTER, OVERRIDE, POLICY, USER
from brokerconfig.manifests.text import MAX_BYTES
from brokerconfig.manifests.writing import as_yaml
from brokerconfig.wording import counted, some_of

_LONGEST_NAME = 63
_MOST_ROWS = 40
_NEVER = "internal queues, the brokers' own files, log levels, groups' keys and passwords are never imported"


def import_by_address(
    engine: Engine,
    bootstrap: str | None,
    command_config: Path | None,
    request: ExternalRequest,
    as_json: bool,
) -> bool:
    """Returns whether anything was left out."""
    if len(request.name) > _LONGEST_NAME:
        give_up(f"--name must fit in a label; use at most {_LONGEST_NAME} characters")
    client = client_of(engine, bootstrap, command_config)
    found = with_brokers(engine, client, partial(import_external, request=request))
    notes = [*found.notes, _NEVER]
    if local := some_of(host for host in found.hosts if _is_loopback(host)):
        notes.append(f"{local} is this machine's own address, which an operator in a pod cannot reach")
    if as_json:
        printing.show_json({"apiVersion": "v1", "kind": "List", "items": found.drafts.bodies})
        printing.show_json(_report(found) | {"notes": notes}, err=True)
    else:
        sys.stdout.write(text := as_yaml(found.drafts.bodies))
        sys.stdout.flush()
        if len(text) > MAX_BYTES or 2 * text.count("\n") > MAX_VALUES:
            notes.append("the output is too long for `validate` and `plan` as one file; split it at any ---")
        printing.show([*_sections(found), *problems.as_notes(notes), _summary(found)], err=True)
    return bool(found.drafts.left_out)


def _report(found: ExternalImport) -> dict[str, object]:
    left_out = found.drafts.left_out.items()
    return {
        "leftOut": [{"key": key or None, "reason": why, "of": places} for (key, why), places in left_out],
        "patterns": [{"match": pattern.glob, "queues": len(pattern.queues)} for pattern in found.patterns],
        "secrets": [{"name": secret.name, "keys": secret.keys} for secret in found.admin.secrets],
        "externalHosts": found.hosts,
    }


def _sections(found: ExternalImport) -> Iterator[Line]:
    spec = found.drafts.bodies[0]["spec"]
    size = f"{counted(found.brokers, 'broker')}, {counted(found.queues, 'queue')}"
    yield [
        (f"Read the cluster {spec['external']['clusterId']}", "bold"),
        f" ({spec['engine']} {spec['version']}): {size}",
    ]
    if found.patterns:
        rows: list[Line] = [
            [(pattern.glob, "cyan"), str(len(pattern.queues)), some_of(sorted(pattern.values), 4)]
            for pattern in found.patterns
        ]
        heading = "Patterns", ", which also reach the queues that are made later (--no-patterns writes none):"
        yield from _section(heading, ("MATCH", "QUEUES", "SETS"), rows)
    if found.drafts.left_out:
        rows = [[_some(places), (key, "yellow"), why] for (key, why), places in found.drafts.left_out.items()]
        yield from _section(("Left out", ", and left as it is on the brokers:"), ("OF", "KEY", "WHY"), rows)

    yield []
    yield [("The operator needs", "bold"), ", before you apply this:"]
    yield ["  In its chart's values: ", (f"externalHosts: {json.dumps(found.hosts)}", "cyan")]
    kubectl = f"kubectl -n {found.drafts.namespace}" if found.drafts.namespace else "kubectl"
    for secret in found.admin.secrets:
        yield [f"  The Secret {secret.name}, from files that hold:"]
        yield from ([f"    {key}: {where}"] for key, where in secret.keys.items())
        files = " ".join(f"--from-file={key}" for key in secret.keys)
        yield ["    ", (f"{kubectl} create secret generic {secret.name} {files}", "cyan")]
        yield ["    ", (f"{kubectl} label secret {secret.name} {READABLE_LABEL}=true", "cyan")]
    yield []


def _section(heading: tuple[str, str], columns: tuple[str, ...], rows: list[Line]) -> Iterator[Line]:
    yield []
    yield [(heading[0], "bold"), heading[1]]
    yield from printing.table(columns, rows[:_MOST_ROWS], "  ")
    if len(rows) > _MOST_ROWS:
        yield [f"  and {len(rows) - _MOST_ROWS} more; -o json lists them all"]


def _summary(found: ExternalImport) -> Line:
    kinds = Counter(body["kind"] for body in found.drafts.bodies)
    policies = f"{kinds[POLICY]} {POLICY if kinds[POLICY] == 1 else 'QueuePolicies'}"
    last = f", {policies} and {counted(kinds[USER], USER)}" if kinds[USER] else f" and {policies}"
    written = f"1 {CLUSTER}, {counted(kinds[OVERRIDE], OVERRIDE)}{last}"
    return [(f"Wrote {written}. Applying them changes nothing on the brokers.", "bold")]


def _some(places: list[str]) -> str:
    return f"{places[0]} and {len(places) - 1} more" if len(places) > 1 else places[0]


def _is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
