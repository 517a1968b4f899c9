"""Trust stores and key stores, as PEM. A store is known by its content: its type is often left wrong."""

import re
import shlex
import ssl
import textwrap
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, pkcs12

from brokerconfig.engines.certificates import certificates_in_jks
from brokerconfig.engines.kafka.client_properties.options import Options, decode
from brokerconfig.engines.targets import Tls, tls_context

_JKS, _JCEKS = b"\xfe\xed\xfe\xed", b"\xce\xce\xce\xce"
_DER = b"\x30"
_BLOCK = re.compile(r"-----BEGIN ([A-Z0-9 ]{1,40})-----((?:[^-]|-(?!----))*)-----END \1-----")
_KEY_PASSWORD, _STORE_PASSWORD = "ssl.key.password", "ssl.keystore.password"


class Pem(NamedTuple):
    data: bytes = b""
    origin: str = ""


def authorities(options: Options, prefix: str = "ssl.") -> Pem:
    """Empty for the system's authorities."""
    names = ("truststore.certificates", "ca.pem", "truststore.location", "ca.location")
    key = options.name(*(prefix + name for name in names))
    # librdkafka's word for the system's.
    if options.get(key) in ("", "probe"):
        return Pem()
    data = _content(options, key)
    try:
        if data.startswith((_JKS, _JCEKS)):
            found = "".join(map(ssl.DER_cert_to_PEM_cert, certificates_in_jks(data))).encode()
        elif _is_der(data):
            store = _open_pkcs12(options, key, data, f"{prefix}truststore.password")
            found = _chain(store)
        else:
            found = _blocks(data, "CERTIFICATE")
        if found and tls_context(Tls(found)):
            return Pem(found, _origin(options, key))
    except (ValueError, ssl.SSLError):
        pass
    raise options.fault(key, "holds no certificate; give the authority's, as PEM, PKCS12 or JKS")


def identity(options: Options) -> Pem:
    """Empty with no client certificate."""
    store = "ssl.keystore.location"
    of_key = options.name("ssl.keystore.key", "ssl.key.pem", "ssl.key.location", store)
    of_chain = options.name(
        "ssl.keystore.certificate.chain", "ssl.certificate.pem", "ssl.certificate.location", store
    )
    given = [key for key in dict.fromkeys((of_chain, of_key)) if options.get(key)]
    if not given:
        return Pem()
    contents = [_content(options, key) for key in given]
    if contents[0].startswith((_JKS, _JCEKS)):
        source = f"-srckeystore {shlex.quote(str(options.path(given[0])))}"
        command = f"keytool -importkeystore {source} -destkeystore client.p12 -deststoretype PKCS12"
        raise options.fault(given[0], f"is a JKS key store; convert it with `{command}`, and name client.p12")
    if _is_der(contents[0]):
        opened = _open_pkcs12(options, given[0], contents[0], options.name(_STORE_PASSWORD, _KEY_PASSWORD))
        chain, key = _chain(opened), opened.key
    else:
        chain, key = _blocks(contents[0], "CERTIFICATE"), _private_key(options, given[-1], contents[-1])
    if key is None or not chain:
        lacking = "certificate" if key else "private key"
        raise options.fault(
            given[0 if key else -1], f"comes with no {lacking}; give both the certificate and its key"
        )
    pem = chain + key.private_bytes(
        Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    try:
        tls_context(Tls(chain, pem))
    except (ValueError, ssl.SSLError):
        raise options.fault(given[-1], "is not the key of the client certificate; give a pair") from None
    return Pem(pem, " and ".join(dict.fromkeys(_origin(options, key) for key in given)))


def _content(options: Options, key: str) -> bytes:
    if not key.endswith(".location"):
        return options.get(key).encode(errors="replace")
    # A message about a missing file would quote the key.
    if "-----BEGIN" in options.get(key):
        raise options.fault(key, "holds PEM itself; give the path of a file")
    if key.endswith("ca.location") and options.path(key).is_dir():
        files = sorted(file for file in options.path(key).iterdir() if file.suffix in (".pem", ".crt", ".0"))
        return b"\n".join(options.read(key, file) for file in files if file.is_file())
    return options.read(key)


def _origin(options: Options, key: str) -> str:
    return str(options.path(key)) if key.endswith(".location") else f"{key} of {options.file}"


def _is_der(data: bytes) -> bool:
    return data.startswith(_DER) and b"-----BEGIN" not in data


def _blocks(data: bytes, kind: str) -> bytes:
    """A value that was continued over lines has lost its line breaks."""
    found = dict[str, None]()
    for label, body in _BLOCK.findall(decode(data).replace("\\n", "\n")):
        if label.endswith(kind):
            # Only an encrypted key in OpenSSL's old form has headers, and those need their lines.
            lines = body.strip() if ":" in body else textwrap.fill("".join(body.split()), 64)
            found[f"-----BEGIN {label}-----\n{lines}\n-----END {label}-----\n"] = None
    return "".join(found).encode()


def _private_key(options: Options, key: str, data: bytes) -> PrivateKeyTypes | None:
    if not (pem := _blocks(data, "PRIVATE KEY")):
        return None
    is_encrypted = b"ENCRYPTED" in pem
    try:
        return serialization.load_pem_private_key(
            pem, options.get(_KEY_PASSWORD).encode() if is_encrypted else None
        )
    except (ValueError, TypeError, UnsupportedAlgorithm):
        fault = f"has a key that {_KEY_PASSWORD} does not open; correct that" if is_encrypted else ""
        raise options.fault(key, fault or "has a damaged key; copy it again") from None


def _open_pkcs12(options: Options, key: str, data: bytes, password: str) -> pkcs12.PKCS12KeyAndCertificates:
    try:
        return pkcs12.load_pkcs12(data, options.get(password).encode() or None)
    except (ValueError, UnsupportedAlgorithm):
        pass
    try:
        alone = x509.load_der_x509_certificate(data)
    except ValueError:
        raise options.fault(key, f"is a PKCS12 store that {password} does not open; correct that") from None
    return pkcs12.PKCS12KeyAndCertificates(None, None, [pkcs12.PKCS12Certificate(alone, None)])


def _chain(store: pkcs12.PKCS12KeyAndCertificates) -> bytes:
    entries = filter(None, (store.cert, *store.additional_certs))
    return b"".join(entry.certificate.public_bytes(Encoding.PEM) for entry in entries)
