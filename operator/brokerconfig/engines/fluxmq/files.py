"""A node's YAML file. Its comments are for start.sh, which also relies on the marker being its last line.

The marker is the file's own account of itself, in a key that the broker never reads. FluxMQ has no call that
shows its configuration. But a reload lists each restart key whose value in the file is not the one that the
process started with, and start.sh sees to it that the marker's never is.
"""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pydantic import TypeAdapter

from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value
from brokerconfig.engines.fluxmq.bootstrapping import MEMBERS, NODE_ID, hosts
from brokerconfig.engines.fluxmq.config import document, durations, families
from brokerconfig.engines.fluxmq.config.catalogs import broker_catalog
from brokerconfig.engines.fluxmq.config.listeners import LOCAL_SLOTS
from brokerconfig.engines.fluxmq.config.rules import ADMIN, CLUSTERED, DATA, ETCD
from brokerconfig.engines.fluxmq.queues import keys
from brokerconfig.engines.nodes import Bootstrap, Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.queues import split_queue_key

PREFIX = "brokerconfig:"
_ETCD_DATA = "cluster.etcd.data_dir"
_MARKER_LINE = re.compile(rf"^ +cert_file: ({PREFIX}\S+)$", re.MULTILINE)


class Marker(NamedTuple):
    cluster_id: str
    revision: str
    values: dict[str, Value]
    """A secret stands here as its reference."""

    def __str__(self) -> str:
        text = json.dumps(self, sort_keys=True, separators=(",", ":"))
        return PREFIX + base64.b64encode(text.encode()).decode()


_CONTENT = TypeAdapter(tuple[str, str, dict[str, Value]])


def read_marker(text: object) -> Marker | None:
    try:
        return Marker(*_CONTENT.validate_json(base64.b64decode(str(text).partition(PREFIX)[2])))
    except ValueError:
        return None


def render(values: Values, marker: str, bootstrap: Bootstrap) -> str:
    catalog = broker_catalog()
    own: dict[str, Value] = {}
    queues: dict[str, dict[str, Value]] = {}
    for name, value in values.items():
        if parts := split_queue_key(name):
            queues.setdefault(parts[0], {})[parts[1]] = value
        else:
            own[name] = value

    tree = document.tree_of(catalog, _as_the_broker_needs(own))
    # Never none: FluxMQ would then add a queue that takes a second copy of every queue's messages.
    tree["queues"] = [_declaration(name, given) for name, given in {keys.OWN_QUEUE: {}, **queues}.items()]
    server = tree["server"] = tree.pop("server", {})
    amqp = server["amqp091"] = server.pop("amqp091", {})
    amqp["service"] = {"addr": "", "cert_file": document.Unquoted(Marker(bootstrap.cluster_id, marker, own))}
    header = [
        "# Written by brokerconfig, which undoes any edit.",
        f"# admin={_reached_locally(str(catalog.effective(ADMIN, own)))}",
        f"# data={catalog.effective(DATA, own)}",
        f"# volume={catalog.effective(_ETCD_DATA if catalog.effective(CLUSTERED, own) else DATA, own)}",
        f"# etcd={catalog.effective(ETCD, own) if catalog.effective(CLUSTERED, own) else ''}",
    ]
    return "\n".join([*header, *_amendments(queues), *document.lines(tree), ""])


def read_file(catalog: Catalog, text: str) -> Report | None:
    found = _MARKER_LINE.search(text)
    marker = read_marker(found[1]) if found else None
    return Report(marker.cluster_id, marker.revision, marker.values, marker.values) if marker else None


def _reached_locally(address: str) -> str:
    host, _, port = address.rpartition(":")
    return f"127.0.0.1:{port}" if host in ("", "0.0.0.0", "[::]") else address


def _as_the_broker_needs(values: Values) -> dict[str, Value]:
    # Raft adds the node itself to its peers, and refuses it twice.
    itself = f".peers.{values.get(NODE_ID)}"
    written = {
        name: value
        for name, value in values.items()
        if not (name.startswith("cluster.raft.") and name.endswith(itself))
    }
    members = written.pop(MEMBERS, ())
    if hosts(values) and isinstance(members, tuple):
        written[MEMBERS] = ",".join(members)
    # Principals go at once and their listener at the next restart, but a file may not have it alone.
    if not families.members(families.PRINCIPALS, values):
        written |= {slot.key("addr"): "" for slot in LOCAL_SLOTS}
    return written


def _amendments(queues: Mapping[str, Values]) -> Iterator[str]:
    """For start.sh to apply to a queue that the node has already, and for which it ignores its file."""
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
