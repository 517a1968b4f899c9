"""`secretKeyRef`: a value that is one key of a Secret."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from brokerconfig.catalog.flattening import SECRET_KEY_REF
from brokerconfig.catalog.values import BadValueError

_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")
_KEY = re.compile(r"[-._A-Za-z0-9]{1,253}")


@dataclass(frozen=True, slots=True, order=True)
class SecretKey:
    name: str
    key: str

    def __str__(self) -> str:
        return f"{self.name}/{self.key}"

    @classmethod
    def read(cls, raw: Mapping[str, object]) -> "SecretKey":
        match raw[SECRET_KEY_REF]:
            case {"name": str(name), "key": str(key), **rest} if len(raw) == 1 and not rest:
                if _NAME.fullmatch(name) and _KEY.fullmatch(key):
                    return cls(name, key)
        raise BadValueError("must be {secretKeyRef: {name: <a Secret>, key: <one of its keys>}}, and no more")
