"""Which names a topic can have, and which topics are the brokers' own."""

import re

from brokerconfig.engines.nodes import Values

TEMPLATE_TOPIC = "TBW102"
RETRY_PREFIX = "%RETRY%"

_LONGEST = 127
ILLEGAL = re.compile(r"[^-_%|A-Za-z0-9]")
INTERNAL_PREFIXES = (RETRY_PREFIX, "%DLQ%", "%LMQ%", "rmq_sys_", "RMQ_SYS_")
INTERNAL = {
    TEMPLATE_TOPIC,
    "BenchmarkTest",
    "CHECKPOINT_TOPIC",
    "OFFSET_MOVED_EVENT",
    "SCHEDULE_TOPIC_XXXX",
    "SELF_TEST_TOPIC",
    "TRANS_CHECK_MAX_TIME_TOPIC",
}
LEGAL = "letters, digits, '_', '-', '%' and '|'"


def is_internal(name: str) -> bool:
    return name in INTERNAL or name.startswith(INTERNAL_PREFIXES)


def own_topics(values: Values) -> set[str]:
    """The system topics that a broker with this configuration names after itself."""
    names = [str(values.get(key)) for key in ("brokerClusterName", "brokerName")]
    traces = [str(values["msgTraceTopicName"])] if "msgTraceTopicName" in values else []
    # Java names its reply topic after the first, and Rust after the second.
    return {*names, *(f"{name}_REPLY_TOPIC" for name in names), *traces}


def check_name(name: str) -> str | None:
    if found := ILLEGAL.search(name):
        return f"a topic's name cannot hold {found[0]!a}; name it in spec.queue, with {LEGAL}"
    if len(name) > _LONGEST:
        return f"a topic's name has at most {_LONGEST} characters; shorten it"
    return f"{name} is one of the brokers' own topics; choose another name" if is_internal(name) else None


def check_pattern(glob: str) -> str | None:
    found = ILLEGAL.search(re.sub("[*?]", "", glob))
    return f"matches no topic, since none can hold {found[0]!a}; use {LEGAL}, * and ?" if found else None
