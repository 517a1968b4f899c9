"""How two pod templates differ to Kubernetes, which fills in defaults and respells quantities."""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from brokerconfig.catalog.flattening import path_of
from brokerconfig.catalog.values import show
from brokerconfig.platforms.topology import FieldChange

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
# People put passwords in these, and a change is shown in a status and in a pull request.
_MAY_BE_SECRET = (
    "annotations",
    "args",
    "command",
    "httpHeaders",
    "options",
    "repository",
    "volumeAttributes",
)
_MAY_BE_SECRET_WITHIN = (("env", "value"), ("httpGet", "path"))
_HEAP_FLAGS = re.compile(r"(-X(ms|mx|mn|ss)[0-9]{1,12}[kKmMgG]? ?){1,4}")
_NOT_SHOWN = "(not shown)"
# Left by `kubectl rollout restart`, and by an apply too, since no file has it.
_RESTARTED_AT = "metadata.annotations.kubectl.kubernetes.io/restartedAt"

_QUANTITY = re.compile(r"([0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:[eE]([0-9]{1,2})|([A-Za-z]{0,2}))")
_SUFFIXES = {"": Fraction(1), "m": Fraction(1, 1000)}
for _power, _letter in enumerate("kMGTPE", start=1):
    _SUFFIXES |= {_letter: Fraction(1000**_power), f"{_letter.upper()}i": Fraction(1024**_power)}


class _Leaf(NamedTuple):
    meaning: object
    written: str | None
    """None if it may be a secret."""


def template_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[FieldChange]:
    """The fields that differ. It also compares other parts of a StatefulSet."""
    before, after = dict(_leaves(old, "", "", False)), dict(_leaves(new, "", "", False))
    if _RESTARTED_AT not in after:
        before.pop(_RESTARTED_AT, None)
    changes = []
    for path in {**after, **before}:
        was, now = before.get(path), after.get(path)
        if was and now and was.meaning == now.meaning:
            continue
        if was and now and None in (was.written, now.written):
            changes.append(FieldChange(path, None, None, hidden=True))
        else:
            changes.append(FieldChange(path, _shown(was), _shown(now)))
    return _without_noise(changes)


def _shown(leaf: _Leaf | None) -> str | None:
    return None if leaf is None else leaf.written or _NOT_SHOWN


def _without_noise(changes: list[FieldChange]) -> list[FieldChange]:
    """A list's names go without saying if its items are named, and a new container is told by its image."""
    fields = [change.field for change in changes]
    whole = tuple(
        change.field.removesuffix("image")
        for change in changes
        if change.field.endswith("].image") and None in (change.old, change.new)
    )
    return [
        change
        for change in changes
        if not any(field.startswith(f"{change.field}[") for field in fields)
        if not change.field.startswith(whole) or change.field.removesuffix("image") in whole
    ]


def _leaves(node: Any, path: str, parent: str, is_secret: bool) -> Iterator[tuple[str, _Leaf]]:
    if isinstance(node, list):
        yield from _leaves_of_list(node, path, parent, is_secret)
    elif not isinstance(node, Mapping):
        is_shown = not is_secret or _HEAP_FLAGS.fullmatch(str(node))
        yield path, _Leaf(node, show(node) if is_shown else None)
    elif parent in _FREE_TEXT:
        for key, value in node.items():
            yield path_of(path, key), _Leaf(value, None if is_secret else show(str(value)))
    else:
        for key, value in node.items():
            if parent in ("limits", "requests") or key == "sizeLimit":
                yield path_of(path, key), _Leaf(_quantity(value), show(str(value)))
            elif value not in (None, "", _default(node, parent, key)):
                name = "serviceAccountName" if key == "serviceAccount" else key
                if name == key or not node.get(name):
                    hides = is_secret or key in _MAY_BE_SECRET or (parent, key) in _MAY_BE_SECRET_WITHIN
                    yield from _leaves(value, path_of(path, name), key, hides)


def _leaves_of_list(items: list[Any], path: str, parent: str, is_secret: bool) -> Iterator[tuple[str, _Leaf]]:
    """Items go by their names, so that a new one does not look like a change of all that follow it."""
    names = [item.get("name") if isinstance(item, Mapping) else None for item in items]
    if not items:
        return
    if not any(isinstance(item, Mapping | list) for item in items):
        yield path, _Leaf(items, None if is_secret else show(tuple(map(str, items))))
    elif all(isinstance(name, str) for name in names) and len(set(names)) == len(names):
        yield path, _Leaf(names, show(tuple(map(str, names))))
        for name, item in zip(names, items, strict=True):
            yield from _leaves({**item, "name": None}, f"{path}[{show(name)}]", parent, is_secret)
    else:
        for index, item in enumerate(items):
            yield from _leaves(item, f"{path}[{index}]", parent, is_secret)


def _default(node: Mapping[str, Any], parent: str, key: str) -> object:
    if key == "imagePullPolicy":
        name, _, digest = str(node.get("image", "")).rpartition("/")[2].partition("@")
        return "Always" if name.endswith(":latest") or not (":" in name or digest) else "IfNotPresent"
    return _DEFAULTS_WITHIN.get((parent, key), _DEFAULTS.get(key))


def is_more(quantity: str, other: str) -> bool:
    one, two = _quantity(quantity), _quantity(other)
    return isinstance(one, Fraction) and isinstance(two, Fraction) and one > two


def _quantity(value: object) -> object:
    found = _QUANTITY.fullmatch(str(value))
    factor = found and (10 ** int(found[2]) if found[2] else _SUFFIXES.get(found[3]))
    return Fraction(found[1]) * factor if found and factor else value
