"""Making and judging the webhook's certificates. No I/O."""

import ipaddress
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_CLOCK_SKEW = timedelta(hours=1)


@dataclass(frozen=True, repr=False)
class TlsFiles:
    """A TLS Secret's three files, in PEM."""

    chain: bytes
    key: bytes
    authorities: bytes


def issue(hosts: Collection[str], now: datetime, lifetime: timedelta, in_use: bytes = b"") -> TlsFiles:
    """A certificate from a new authority, whose key is then thrown away.

    The newest authority of the bundle `in_use` stays trusted, as replicas still serve what it signed.
    """
    authority_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    issuer = _name(f"brokerconfig authority {secrets.token_hex(4)}")

    def start(subject: x509.Name, owner: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        return (
            x509.CertificateBuilder()
            .issuer_name(issuer)
            .subject_name(subject)
            .public_key(owner.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - _CLOCK_SKEW)
            .not_valid_after(now + lifetime)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(owner.public_key()), critical=False)
        )

    signs_certificates = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    authority = (
        start(issuer, authority_key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
        .sign(authority_key, hashes.SHA256())
    )
    signed_by = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key())
    leaf = (
        start(_name("brokerconfig webhook"), key)
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, sorted(hosts))), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(signed_by, critical=False)
        .sign(authority_key, hashes.SHA256())
    )
    previous = [old for old in _parse(in_use)[:1] if old.not_valid_after_utc > now]
    return TlsFiles(
        chain=leaf.public_bytes(Encoding.PEM),
        key=key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
        authorities=b"".join(
            certificate.public_bytes(Encoding.PEM) for certificate in [authority, *previous]
        ),
    )


def usable_until(credentials: TlsFiles, hosts: Collection[str]) -> datetime | None:
    """When the certificate expires, or None if it is damaged or not for all of these hosts."""
    try:
        leaf = _parse(credentials.chain)[0]
        key = load_pem_private_key(credentials.key, password=None)
        names = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (IndexError, TypeError, ValueError, x509.ExtensionNotFound):
        return None
    fits = key.public_key() == leaf.public_key() and all(_alternative_name(host) in names for host in hosts)
    return leaf.not_valid_after_utc if fits else None


def trusts(bundle: bytes, chain: bytes) -> bool:
    return any(_vouches(authority, link) for authority in _parse(bundle) for link in _parse(chain))


def _vouches(authority: x509.Certificate, certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (InvalidSignature, TypeError, ValueError):
        return certificate == authority
    return True


def _parse(pem: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError:
        return []


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
