"""What to write in place of a name from another tool, such as Strimzi, topicctl or Terraform.

A hint shows the value too wherever the old one would not do, so that following it leads to no other fault.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from brokerconfig.manifests.objects import CLUSTER, OVERRIDE, POLICY, USER

_Hint = Callable[[Any, Mapping[str, Any]], str]
"""Takes the value, and the map that it is in."""

_KINDS = {
    **dict.fromkeys(("kafkatopic", "topic", "queue"), POLICY),
    **dict.fromkeys(("kafkauser", "user", "kafkaacl"), USER),
    **dict.fromkeys(("kafka", "kafkacluster", "cluster"), CLUSTER),
}
_RIGHTS = "list the queues in spec.produces, and each queue with its group in spec.consumes"
_LONGEST_VALUE = 100


def kind_meant(kind: str) -> str | None:
    return _KINDS.get(kind.lower())


def field_hint(kind: str, path: str, name: str, siblings: Mapping[str, Any]) -> str | None:
    """For a field that the map at `path` does not have."""
    hint = _HINTS.get((kind, re.sub(r"\[\d+]", "[]", path)), {}).get(re.sub(r"[\W_]", "", name.lower()))
    if hint:
        return hint(siblings[name], siblings)
    # No field of ours has a dot.
    if "." in name and path == "spec" and kind != USER:
        return "it looks like one of the engine's own keys, so move it into spec.config"
    return None


def value_hint(kind: str, path: str, value: object) -> str | None:
    """For a value that the field at `path` does not take."""
    if (kind, path) == (USER, "spec.authentication.type") and isinstance(value, str):
        if value.lower().startswith(("scram", "plain", "sasl")):
            return "write Password, for which the operator makes a login and its Secret"
        if value.lower().startswith(("tls", "mtls", "oauth")):
            return "write External, and the name that the brokers see in spec.authentication.principal"
    if kind == USER and re.fullmatch(r"spec\.acls\[\d+]\.resource", path) and isinstance(value, dict):
        return "write its type here, and its name beside it, with a * at the end for a prefix"
    if path == "spec.clusterRef" and kind != CLUSTER and isinstance(value, str):
        return f"write clusterRef: {{name: {_shown(value)}}}"
    if kind == POLICY and path == "spec.retention" and not isinstance(value, dict):
        return f"write retention: {{maxAge: {_time(value, 'ms')}}}"
    if kind == POLICY and path == "spec.retention.maxAge" and type(value) is int:
        return "write unlimited" if value <= 0 else f"give it a unit, such as {value}d, {value}h or {value}ms"
    if kind == POLICY and path in ("spec.partitions", "spec.replicas") and value == -1:
        return "for the brokers' default, remove it"
    return None


def name_hint(kind: str, name: str, spec: Mapping[str, Any]) -> str | None:
    """For a name that brokers allow, and Kubernetes does not."""
    parts = (re.sub(r"[^a-z0-9]+", "-", part).strip("-") for part in name.lower().split("."))
    allowed = ".".join(filter(None, parts))
    if not allowed or kind != POLICY or spec.keys() & {"queue", "match"}:
        return allowed and f"name it {allowed}"
    # A field such as topicName has the queue's name, and a hint of its own.
    if any(field_hint(kind, "spec", field, spec) == "did you mean queue?" for field in spec):
        return f"name it {allowed}"
    return f"name it {allowed}, and write {_shown(name)} in spec.queue"


def _shown(value: object) -> str:
    text = str(value)[:_LONGEST_VALUE]
    return text if re.fullmatch(r"[A-Za-z][-.\w]*", text) else json.dumps(text)


def _time(value: object, suffix: str) -> str:
    if str(value) == "-1":
        return "unlimited"
    if re.fullmatch(r"[0-9]{1,18}", str(value)):
        return f"{value}{suffix}"
    return str(value) if re.fullmatch(r"([0-9]{1,18}(ms|[smhdw])){1,5}", str(value)) else "3d"


def _field(meant: str, fits: type | tuple[type, ...] = object, form: str = "") -> _Hint:
    def hint(value: object, siblings: Mapping[str, Any]) -> str:
        if meant in siblings:
            return f"{meant} says that already, so remove it"
        return f"did you mean {meant}?" if isinstance(value, fits) else f"write {meant}: {form}"

    return hint


def _count(meant: str) -> _Hint:
    def hint(value: object, siblings: Mapping[str, Any]) -> str:
        if str(value) == "-1":
            return "for the brokers' default, remove it"
        return _field(meant, int, str(value) if str(value).isdecimal() else "3")(value, siblings)

    return hint


def _queue(value: object, siblings: Mapping[str, Any]) -> str:
    return _field("match" if "match" in siblings else "queue", str, _shown(value))(value, siblings)


def _cluster(value: object, siblings: Mapping[str, Any]) -> str:
    if "clusterRef" in siblings:
        return "clusterRef says that already, so remove it"
    name = value.get("name") if isinstance(value, dict) else value
    return f"write clusterRef: {{name: {_shown(name or 'NAME')}}}"


def _age(suffix: str, within: str = "retention: {{maxAge: {}}}") -> _Hint:
    return lambda value, _: f"write {within.format(_time(value, suffix))}"


def _size(within: str) -> _Hint:
    return lambda value, _: f"write {within.format('unlimited' if str(value) == '-1' else _shown(value))}"


def _say(text: str) -> _Hint:
    return lambda value, siblings: text


def _named(hints: Mapping[str, _Hint]) -> dict[str, _Hint]:
    """Each key has names in lower case and with no punctuation, so topic_name is the same as topicName."""
    return {name: hint for names, hint in hints.items() for name in names.split()}


_CLUSTER_NAMES = "cluster clustername kafkacluster kafkaclusterref"
_HINTS: Mapping[tuple[str, str], Mapping[str, _Hint]] = {
    (POLICY, "spec"): _named(
        {
            "topicname topic name queuename overwritetopicname": _queue,
            "replicationfactor replication replicacount numreplicas": _count("replicas"),
            "partitioncount partitionscount numpartitions": _count("partitions"),
            "configs settings configuration properties topicconfig configentries additionalconfig": _field(
                "config", dict, "{KEY: VALUE}, as one map"
            ),
            "retentionms": _age("ms"),
            "retentionminutes": _age("m"),
            "retentionhours": _age("h"),
            "retentiondays": _age("d"),
            "retentionbytes": _size("retention: {{maxBytes: {}}}"),
            "placement replicaassignment replicaassignments": _say(
                "the brokers place replicas, so remove it"
            ),
            "deletionprotection terminationprotection preventdestroy": _say(
                "a queue outlasts its policy unless deletionPolicy is Delete, so remove it"
            ),
            "forprovider": _say("move its fields up into spec"),
            _CLUSTER_NAMES: _cluster,
        }
    ),
    (POLICY, "spec.retention"): _named(
        {
            "ms millis time age maxtime": _age("ms", "maxAge: {}"),
            "minutes": _age("m", "maxAge: {}"),
            "hours": _age("h", "maxAge: {}"),
            "days": _age("d", "maxAge: {}"),
            "bytes size maxsize": _size("maxBytes: {}"),
        }
    ),
    (USER, "spec"): _named(
        {
            "authorization permissions": _say(_RIGHTS),
            "template": _say("remove it; spec.secretName names the Secret"),
            "password passwordsecretref": _say("the operator makes the password, so remove it"),
            _CLUSTER_NAMES: _cluster,
        }
    ),
    (USER, "spec.authentication"): _named(
        {"password": _say("the operator makes the password, so remove it")}
    ),
    (USER, "spec.consumes[]"): _named(
        {"topic topicname": _field("queue"), "consumergroup groupid groupname": _field("group")}
    ),
    (USER, "spec.acls[]"): _named(
        {
            "operation": lambda value, _: f"write operations: [{_shown(value)}]",
            "patterntype resourcepatterntypefilter": _say("remove it; a name that ends in * is a prefix"),
            "resourcetype": _field("resource"),
            "resourcename": _field("name"),
            "permission permissiontype aclpermissiontype": _field("type"),
        }
    ),
    (OVERRIDE, "spec"): _named({_CLUSTER_NAMES: _cluster}),
}
