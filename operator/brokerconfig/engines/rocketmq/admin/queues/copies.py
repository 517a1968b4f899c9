"""Each master has a definition of its own. These functions treat them as one queue."""

from collections.abc import Mapping
from dataclasses import replace

from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import Type, Value, show
from brokerconfig.engines.queues import Queue, QueueChange
from brokerconfig.engines.rocketmq.admin.topics import Topic
from brokerconfig.engines.rocketmq.queues.keys import ATTRIBUTES, FILTER_TYPE, ORDER, PERMISSION
from brokerconfig.wording import some_of

Copies = Mapping[str, Topic | None]
"""By the master's pod."""


def as_queue(copies: Copies, catalog: Catalog) -> Queue | None:
    present = [copy for copy in copies.values() if copy]
    if not present:
        return None
    partitions = max(copy.write_queues for copy in present)
    views = [_values(copy, catalog) for copy in present]
    own: dict[str, Value] = {}
    implicit: dict[str, Value] = {}
    for key in sorted({key for view in views for key in view}):
        seen = list(dict.fromkeys(view.get(key) for view in views))
        # Masters that disagree give a value that nobody can want, so each is written to.
        value = seen[0] if len(seen) == 1 and seen[0] is not None else " or ".join(map(show, seen))
        (implicit if value == catalog.effective(key, {}) else own)[key] = value
    lacking = [
        name
        for name, copy in copies.items()
        if not copy or min(copy.read_queues, copy.write_queues) < partitions
    ]
    patchy = f"is not yet whole on {some_of(lacking)}" if lacking else ""
    return Queue(partitions, (), own, implicit=implicit, patchy=patchy)


def objection(copies: Copies, change: QueueChange) -> str | None:
    """Asked first, since the Rust broker answers such a change by dropping every attribute."""
    for key in (key for key in ATTRIBUTES if key.mode is Mode.FIXED and key.name in change.values):
        for running in (copy.attributes.get(key.name, key.default) for copy in copies.values() if copy):
            if running != (change.values[key.name] or key.default):
                return f"{key.name} is fixed at {running} since the topic was created; declare that value"
    return None


def changed(copy: Topic | None, copies: Copies, change: QueueChange, default_partitions: int) -> Topic:
    """The topic that one master should have. A master that lacks it gets another master's copy."""
    present = [copy for copy in copies.values() if copy]
    topic = copy or (present[0] if present else Topic(0, 0))
    if change.create or change.spread or change.partitions:
        queues = max([change.partitions or 0, *(copy.write_queues for copy in present)]) or default_partitions
        topic = replace(topic, read_queues=max(queues, topic.read_queues), write_queues=queues)
    plain, values = Topic(0, 0), change.values

    def field(key: str, running: Value, default: Value) -> Value:
        value = values.get(key, running)
        return default if value is None else value

    attributes: dict[str, Value | None] = dict(topic.attributes)
    for key in (key for key in ATTRIBUTES if key.name in values and not (copy and key.mode is Mode.FIXED)):
        attributes[key.name] = values[key.name]
    return replace(
        topic,
        permission=int(str(field(PERMISSION, topic.permission, plain.permission))),
        order=bool(field(ORDER, topic.order, plain.order)),
        filter_type=str(field(FILTER_TYPE, topic.filter_type, plain.filter_type)),
        attributes={key: str(value) for key, value in attributes.items() if value is not None},
    )


def _values(topic: Topic, catalog: Catalog) -> dict[str, Value]:
    values: dict[str, Value] = {key.name: key.default for key in ATTRIBUTES if key.default is not None}
    for name, text in topic.attributes.items():
        key = catalog.find(name)
        is_number = key is not None and key.type is Type.INTEGER and text.removeprefix("-").isdecimal()
        values[name] = int(text) if is_number else text
    return values | {PERMISSION: topic.permission, ORDER: topic.order, FILTER_TYPE: topic.filter_type}
