"""A BrokerUser's Secret. It is the only place that holds the password, so it decides what the brokers get."""

import base64
import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from brokerconfig.api import names
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.engines.users import ClientSettings, UserRules
from brokerconfig.resources.users.users import User, logins_of
from brokerconfig.state.ledger import digest

Body = Mapping[str, Any]

_PREVIOUS, _AUTHORITIES = "previous.password", "ca.crt"
_PASSWORD = re.compile(rb"[!-~][ -~]{0,254}")
_KIND = "BrokerUser"
_LONGEST_LABEL = 63


@dataclass(frozen=True, slots=True)
class Credential:
    """What a Secret says of the logins."""

    username: str
    password: str = field(repr=False)
    previous_password: str = field(default="", repr=False)
    """That of the other login, so that a broker with a new volume gets it back during an overlap."""
    since: int = 0
    """In seconds since 1970. 0 in a Secret that somebody has handed to us."""
    rotate_request: str = ""
    """The last one that was carried out."""


def label_of(user_name: str) -> str:
    """The value of the label by which a Secret belongs to this BrokerUser."""
    return user_name if len(user_name) <= _LONGEST_LABEL else f"{user_name[:50]}-{digest(user_name)}"


def conflict(user: User, secret: Body) -> Problem | None:
    label = label_of(user.name)
    if (secret["metadata"].get("labels") or {}).get(names.USER_LABEL) == label:
        return None
    message = (
        f"the Secret {user.secret_name} exists without the label {names.USER_LABEL}={label}, and is left "
        "alone; name another in spec.secretName, or delete it"
    )
    return Problem(Reason.CONFLICT, message)


def is_left_over(user: User, secret: Body) -> bool:
    """From a deleted BrokerUser of the same name. Kubernetes has not collected it yet."""
    owners = secret["metadata"].get("ownerReferences") or ()
    return any(_is_named(user, owner) and owner["uid"] != user.uid for owner in owners)


def _is_named(user: User, owner: Body) -> bool:
    return (owner["kind"], owner["name"]) == (_KIND, user.name)


def read_credential(user: User, secret: Body | None) -> Credential | None:
    """None if the Secret holds no usable login of this user's."""
    if secret is None or conflict(user, secret):
        return None
    data, annotations = secret.get("data") or {}, secret["metadata"].get("annotations") or {}
    # `echo` and editors add a line break, which nobody means as a part of a password.
    username, password, previous = (
        base64.b64decode(data.get(key) or "").strip() for key in ("username", "password", _PREVIOUS)
    )
    login = username.decode(errors="replace") or user.username
    if login not in logins_of(user.username) or not _PASSWORD.fullmatch(password):
        return None
    since = 0
    with contextlib.suppress(ValueError, OverflowError):
        since = int(datetime.fromisoformat(annotations.get(names.ROTATED_AT_ANNOTATION, "")).timestamp())
    return Credential(
        login,
        password.decode(),
        previous.decode() if _PASSWORD.fullmatch(previous) else "",
        max(since, 0),
        annotations.get(names.ROTATE_ANNOTATION, ""),
    )


def render(
    user: User,
    credential: Credential,
    rules: UserRules,
    clients: ClientSettings,
    authorities: str,
    stored: Body | None,
) -> Body:
    """The whole Secret. It keeps the keys, labels, annotations and owners that others have added."""
    authorities = authorities if clients.has_tls else ""
    texts = {
        "username": credential.username,
        "password": credential.password,
        _PREVIOUS: credential.previous_password,
        "bootstrap": clients.bootstrap,
        _AUTHORITIES: authorities,
        **rules.client_files(clients, credential.username, credential.password, authorities),
    }
    if stored is None:
        # One that is handed to us gets no owner: OpenShift allows that only with the right to delete it.
        owner = {"apiVersion": f"{names.GROUP}/{names.VERSION}", "kind": _KIND, "name": user.name}
        labels = {names.USER_LABEL: label_of(user.name)}
        stored = {"metadata": {"name": user.secret_name, "labels": labels, "ownerReferences": [owner]}}
    data = {key: value for key, value in (stored.get("data") or {}).items() if key not in texts}
    data |= {key: base64.b64encode(text.encode()).decode() for key, text in texts.items() if text}
    annotations = {
        **(stored["metadata"].get("annotations") or {}),
        names.ROTATED_AT_ANNOTATION: timestamp(credential.since),
        **({names.ROTATE_ANNOTATION: credential.rotate_request} if credential.rotate_request else {}),
    }
    metadata = {**stored["metadata"], "annotations": annotations}
    if owners := metadata.get("ownerReferences"):
        metadata["ownerReferences"] = [
            {**one, "uid": user.uid} if _is_named(user, one) else one for one in owners
        ]
    return {**stored, "metadata": metadata, "data": data}


def timestamp(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
