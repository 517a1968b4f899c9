"""Which certificates a Secret holds."""

import base64
import binascii
import contextlib
import hashlib
import re
from collections.abc import Iterable

_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")
# A JKS file has each certificate in the clear: its type, its length in four bytes, and its DER.
_IN_JKS = re.compile(rb"\x00\x05X\.509(.{4})", re.DOTALL)


def fingerprints_in(files: Iterable[bytes]) -> list[str]:
    found = set()
    for data in files:
        for text in _PEM.findall(data):
            with contextlib.suppress(binascii.Error):
                found.add(fingerprint(base64.b64decode(text)))
        found.update(map(fingerprint, certificates_in_jks(data)))
    return sorted(found)


def certificates_in_jks(data: bytes) -> list[bytes]:
    """As DER."""
    return [data[entry.end() : entry.end() + int.from_bytes(entry[1])] for entry in _IN_JKS.finditer(data)]


def fingerprint(der: bytes) -> str:
    return hashlib.sha256(der).hexdigest()[:16]


def certificates_in(pem: bytes) -> str:
    """As PEM. A file of authorities may hold a private key too, which no client must get."""
    return "".join(f"{found[0].decode()}\n" for found in _PEM.finditer(pem.replace(b"\r", b"")))
