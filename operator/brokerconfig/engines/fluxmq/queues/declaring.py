"""Queues in a node's file: declared for a node that lacks them, and as amendments for one that has them."""

import json
from collections.abc import Iterator, Mapping

from brokerconfig.engines.fluxmq.config import document, durations
from brokerconfig.engines.fluxmq.queues import keys
from brokerconfig.engines.nodes import Values


def declarations(queues: Mapping[str, Values]) -> list[document.Tree]:
    """Never none: FluxMQ would then add a queue that takes a second copy of every queue's messages."""
    return [_declaration(name, values) for name, values in {keys.OWN_QUEUE: {}, **queues}.items()]


def amendments(queues: Mapping[str, Values]) -> Iterator[str]:
    for name, values in queues.items():
        for key, value in sorted(values.items()):
            stored = durations.nanoseconds(value) if key in keys.STORED_TIMES else value
            yield f"# stored {name} {keys.STORED_AS[key]} {json.dumps(stored)}"


def _declaration(name: str, values: Values) -> document.Tree:
    """Declares the queue as the API would create it. Its retention is then set through the API."""
    usual = keys.defaults(name)
    given = {key: usual[key] for key in (keys.TOPICS, keys.MAX_AGE, "dlq.enabled")}
    given |= {key: value for key, value in values.items() if key != keys.DURABLE and value != ""}
    return {"name": name, **document.nest(given)}
