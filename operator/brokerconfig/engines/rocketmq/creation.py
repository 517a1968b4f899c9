"""When a running broker cannot be made to follow `autoCreateTopicEnable`."""

from brokerconfig.catalog.values import Value
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.rocketmq.config.traits import AUTO_CREATE
from brokerconfig.engines.rocketmq.flavours import JAVA, Flavour


def is_judged(is_master: bool, values: Values) -> bool:
    """A slave takes no sends. But one that may be elected counts, or each would hand over for ever."""
    return is_master or bool(values.get("enableControllerMode"))


def may_write_template(flavour: Flavour, guard: Value | None) -> bool:
    """`guard` is what the file says. Java lets us lift it for one write, unless the file locks it."""
    return guard is False or (guard is None and flavour is JAVA)


def keys_needing_restart(flavour: Flavour, guard: Value | None, started_on: bool) -> frozenset[str]:
    """For `Report.needs_restart`. Java needs a template topic or permission to write one. Rust needs both."""
    may_write = may_write_template(flavour, guard)
    can_switch = (started_on or may_write) if flavour is JAVA else (started_on and may_write)
    return frozenset(() if can_switch else [AUTO_CREATE])
