from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Authority:
    """Like the authority of an old cluster, it writes no key identifiers and no key usage."""

    def __init__(self, parent=None):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = "intermediate" if parent else "authority"
        constraints = x509.BasicConstraints(ca=True, path_length=0 if parent else 1)
        self.certificate = (parent or self)._sign(self._name, self._key, constraints)

    def issue(self, *hosts):
        """The data of a TLS Secret, as cert-manager writes it."""
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = self._sign("kafka", key, x509.SubjectAlternativeName(list(map(_name, hosts))))
        formats = (
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        private = key.private_bytes(*formats).decode()
        return {
            "ca.crt": self.certificate,
            "tls.crt": certificate,
            "tls.key": private,
            "tls-combined.pem": private + certificate,
        }

    def _sign(self, name, key, extension):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string(f"CN={self._name}"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(hours=1),
            not_valid_after=now + timedelta(days=1),
        )
        signed = builder.add_extension(extension, critical=False).sign(self._key, hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM).decode()


def _name(host):
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)
