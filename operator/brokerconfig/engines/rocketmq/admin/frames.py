"""The remoting protocol: its frames, with JSON headers, and the codes that we use."""

import base64
import enum
import hmac
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.targets import BrokerLogin

# The most that a Java broker sends or takes.
LARGEST_FRAME = 16 * 1024 * 1024

_JSON_HEADER = 0
_RESPONSE_FLAG = 1
# As Java and Rust word it.
_BY_AN_ACL = re.compile("has no permission|permission was denied", re.IGNORECASE)
# Java writes a map with integer keys as {0:"a"}. Strings are matched too, so as to be passed over.
_STRING_OR_BARE_KEY = re.compile(r'"(?:[^"\\]|\\.)*+"|(?<=[{,])\s*+(-?\d++)(?=\s*:)')


class RequestCode(enum.IntEnum):
    PUT_TOPIC = 17
    ALL_TOPICS = 21
    UPDATE_CONFIG = 25
    BROKER_CONFIG = 26
    RUNTIME_INFO = 28
    OFFSET_BY_TIME = 29
    MESSAGE = 33
    CONSUMER_OFFSETS = 43
    DELAY_OFFSETS = 45
    ROUTE = 105
    CLUSTER_INFO = 106
    PUT_GROUP = 200
    ALL_GROUPS = 201
    TOPIC_OFFSETS = 202
    CONSUMER_CONNECTIONS = 203
    DELETE_TOPIC = 215
    DELETE_ROUTE = 216
    TOPIC_GROUPS = 300
    SEND = 310
    ALL_PROGRESS = 317
    NAME_SERVER_CONFIG = 319
    SWAP_CONFIG = 330
    TOPIC = 351
    REPLICATION = 907
    ELECT_MASTER = 1002
    CONTROLLER_LEADER = 1005
    SYNC_STATE = 1006
    CONTROLLER_CONFIG = 1010
    CREATE_USER = 3001
    UPDATE_USER = 3002
    DELETE_USER = 3003
    USERS = 3005
    UPDATE_ACL = 3007
    DELETE_ACL = 3008
    ACLS = 3010


class ResultCode(enum.IntEnum):
    SUCCESS = 0
    SYSTEM_ERROR = 1
    BUSY = 2
    UNSUPPORTED = 3
    NO_PERMISSION = 16
    NO_SUCH_TOPIC = 17
    INVALID_PARAMETER = 29
    CONSUMER_OFFLINE = 206


class BadFrameError(ValueError):
    """The message never quotes the frame, which may hold secrets."""


@dataclass(frozen=True, slots=True)
class Reply:
    code: int
    opaque: int = 0
    is_response: bool = True
    remark: str = ""
    fields: Mapping[str, str] = field(default_factory=dict)
    body: bytes = field(default=b"", repr=False)

    @property
    def is_forbidden(self) -> bool:
        """The login is good, and an ACL denies the request. A bad login has the same code."""
        return self.code == ResultCode.NO_PERMISSION and bool(_BY_AN_ACL.search(self.remark))

    def document(self) -> dict[str, Any]:
        text = self.body.decode(errors="replace")
        try:
            return _object(text)
        except BadFrameError:
            return _object(
                _STRING_OR_BARE_KEY.sub(lambda match: f'"{match[1]}"' if match[1] else match[0], text)
            )

    def pairs(self) -> dict[str, str]:
        """A configuration: Java writes `key=value` and Rust `key:value`, and neither escapes."""
        lines = (
            re.split("[:=]", line, maxsplit=1) for line in self.body.decode(errors="replace").split("\n")
        )
        return {line[0].strip(): line[1] for line in lines if len(line) == 2}


@contextmanager
def understanding(what: str) -> Iterator[None]:
    """Around code that takes a reply apart: one of another shape counts as no answer."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UnreachableError(f"its answer about {what} cannot be read") from None


def encode(
    code: int, opaque: int, fields: Mapping[str, str], body: bytes, login: BrokerLogin | None
) -> bytes:
    header = {
        "code": code,
        "language": "PYTHON",
        "version": 0,
        "opaque": opaque,
        "flag": 0,
        "extFields": signed(fields, body, login) if login else fields,
        "serializeTypeCurrentRPC": "JSON",
    }
    text = json.dumps(header, separators=(",", ":")).encode()
    return (4 + len(text) + len(body)).to_bytes(4) + len(text).to_bytes(4) + text + body


def signed(fields: Mapping[str, str], body: bytes, login: BrokerLogin) -> dict[str, str]:
    fields = {**fields, "AccessKey": login.username}
    content = "".join(value for _, value in sorted(fields.items())).encode() + body
    signature = hmac.digest(login.password.encode(), content, "sha1")
    return {**fields, "Signature": base64.b64encode(signature).decode()}


def length_of(prefix: bytes) -> int:
    """From a frame's first four bytes: how many follow."""
    length = int.from_bytes(prefix)
    if not 4 <= length <= LARGEST_FRAME:
        raise BadFrameError(f"a frame of {length} bytes")
    return length


def decode(frame: bytes) -> Reply:
    """`frame` is what follows the length."""
    end = 4 + int.from_bytes(frame[1:4])
    if len(frame) < end or frame[0] != _JSON_HEADER:
        raise BadFrameError("a frame without a JSON header")
    header = _object(frame[4:end].decode(errors="replace"))
    code, opaque, flag = (header.get(name) for name in ("code", "opaque", "flag"))
    remark, fields = header.get("remark") or "", header.get("extFields") or {}
    if not (isinstance(code, int) and isinstance(opaque, int) and isinstance(flag, int)):
        raise BadFrameError("a header without its code, id or flag")
    if not isinstance(remark, str) or not isinstance(fields, dict):
        raise BadFrameError("a header with fields of the wrong type")
    texts = {name: str(value) for name, value in fields.items()}
    return Reply(code, opaque, bool(flag & _RESPONSE_FLAG), remark, texts, frame[end:])


def _object(text: str) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        raise BadFrameError("broken JSON") from None
    if not isinstance(document, dict):
        raise BadFrameError("JSON that is not an object")
    return document
