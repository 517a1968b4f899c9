"""One queue, from the definitions that the nodes have of it."""

from collections.abc import Mapping

from brokerconfig.catalog.values import Value, same, show
from brokerconfig.engines.fluxmq.queues import keys
from brokerconfig.engines.fluxmq.queues.dead_letters import needed_write
from brokerconfig.engines.fluxmq.queues.rules import default_durability
from brokerconfig.engines.fluxmq.queues.wire import AGED
from brokerconfig.engines.observations import Report
from brokerconfig.engines.queues import Queue
from brokerconfig.wording import some_of


def combine(name: str, reports: Mapping[str, Report]) -> Queue | None:
    held = {node: report.queues[name] for node, report in reports.items() if name in report.queues}
    if not held:
        return None
    own: dict[str, Value] = {}
    implicit: dict[str, Value] = {}
    for key, default in keys.defaults(name).items():
        stored = {node: values.get(key) for node, values in held.items()}
        running = stored
        if key == keys.DURABILITY:
            running = {node: copy or default_durability(reports[node]) for node, copy in stored.items()}
        if (value := _agreed(running)) is not None:
            is_unset = all(same(copy, default) for copy in stored.values())
            (implicit if is_unset else own)[key] = value

    replicated = [bool(values[keys.REPLICATED]) for values in held.values()]
    patchy = ""
    if missing := sorted(reports.keys() - held.keys()):
        patchy = f"is missing on {some_of(missing)}"
    elif ageless := sorted(node for node, values in held.items() if not values[AGED]):
        patchy = f"has no maximum age on {some_of(ageless)}"
        # Whoever declares the age that is shown must see it written.
        shown = {**implicit, **own}[keys.MAX_AGE]
        implicit.pop(keys.MAX_AGE, None)
        own[keys.MAX_AGE] = f"none, and a time to live of {shown}"
    elif lacking := sorted(node for node in held if needed_write(name, held[node], reports[node].queues)):
        patchy = f"has no dead-letter queue with a retention on {some_of(lacking)}"
    copies = max(len(reports), 2) if all(replicated) else 1
    sealed = "Raft restores a replicated queue's definition; declare a new queue" if any(replicated) else ""
    inherited = {keys.MAX_AGE: keys.USUAL_AGE}
    unconfirmed = ""
    if foreign := sorted(node for node in held if reports[node].marker is None):
        unconfirmed = (
            f"without our file {some_of(foreign)} cannot show whether a client made it, "
            "which would leave it ephemeral"
        )
    return Queue(
        1, (copies,), own, inherited, implicit=implicit, patchy=patchy, sealed=sealed, unconfirmed=unconfirmed
    )


def _agreed(by_node: Mapping[str, Value | None]) -> Value | None:
    """Where the nodes differ, a text that is equal to no value that anybody could want."""
    first = next(iter(by_node.values()))
    if all(same(first, value) for value in by_node.values()):
        return first
    return ", ".join(f"{show(value)} on {node}" for node, value in sorted(by_node.items()))
