"""Whether two pod templates are the same to Kubernetes, which fills in defaults and respells quantities."""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

from brokerconfig.catalog.flattening import path_of

_DEFAULTS: Mapping[str, object] = {
    "dnsPolicy": "ClusterFirst",
    "schedulerName": "default-scheduler",
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "protocol": "TCP",
    "scheme": "HTTP",
    "timeoutSeconds": 1,
    "periodSeconds": 10,
    "successThreshold": 1,
    "failureThreshold": 3,
    "defaultMode": 0o644,
    "expirationSeconds": 3600,
    "volumeMode": "Filesystem",
    "divisor": "0",
    **dict.fromkeys(("initialDelaySeconds", "hostPort"), 0),
    **dict.fromkeys(("readOnly", "hostNetwork", "hostPID", "hostIPC", "stdin", "stdinOnce", "tty"), False),
}
_DEFAULTS_WITHIN = {
    ("spec", "restartPolicy"): "Always",
    ("httpGet", "path"): "/",
    ("fieldRef", "apiVersion"): "v1",
}
_FREE_TEXT = ("labels", "annotations", "nodeSelector", "matchLabels")
# Left by `kubectl rollout restart`, and by an apply too, since no file has it.
_RESTARTED_AT = "metadata.annotations.kubectl.kubernetes.io/restartedAt"

_QUANTITY = re.compile(r"([0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:[eE]([0-9]{1,2})|([A-Za-z]{0,2}))")
_SUFFIXES = {"": Fraction(1), "m": Fraction(1, 1000)}
for _power, _letter in enumerate("kMGTPE", start=1):
    _SUFFIXES |= {_letter: Fraction(1000**_power), f"{_letter.upper()}i": Fraction(1024**_power)}


def template_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """The fields that differ."""
    before, after = dict(_leaves(old, "", "")), dict(_leaves(new, "", ""))
    if _RESTARTED_AT not in after:
        before.pop(_RESTARTED_AT, None)
    return [path for path in {**after, **before} if before.get(path) != after.get(path)]


def _leaves(node: Any, path: str, parent: str) -> Iterator[tuple[str, object]]:
    if isinstance(node, list):
        for index, item in enumerate(node):
            yield from _leaves(item, f"{path}[{index}]", parent)
    elif not isinstance(node, Mapping):
        yield path, node
    elif parent in _FREE_TEXT:
        yield from ((path_of(path, key), value) for key, value in node.items())
    else:
        for key, value in node.items():
            if parent in ("limits", "requests") or key == "sizeLimit":
                yield path_of(path, key), _quantity(value)
            elif value not in (None, "", _default(node, parent, key)):
                name = "serviceAccountName" if key == "serviceAccount" else key
                if name == key or not node.get(name):
                    yield from _leaves(value, path_of(path, name), key)


def _default(node: Mapping[str, Any], parent: str, key: str) -> object:
    if key == "imagePullPolicy":
        name, _, digest = str(node.get("image", "")).rpartition("/")[2].partition("@")
        return "Always" if name.endswith(":latest") or not (":" in name or digest) else "IfNotPresent"
    return _DEFAULTS_WITHIN.get((parent, key), _DEFAULTS.get(key))


def _quantity(value: object) -> object:
    found = _QUANTITY.fullmatch(str(value))
    factor = found and (10 ** int(found[2]) if found[2] else _SUFFIXES.get(found[3]))
    return Fraction(found[1]) * factor if found and factor else value
