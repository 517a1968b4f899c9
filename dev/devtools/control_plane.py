"""Credentials and command lines for etcd and kube-apiserver, shared by the test server and the sandbox."""

import base64
import datetime
import ipaddress
import json
import secrets
import ssl
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from devtools.toolchain import kubernetes_bin

SERVICE_NETWORK = ipaddress.ip_network("10.96.0.0/16")


@dataclass(frozen=True)
class ControlPlane:
    directory: Path
    address: str
    port: int
    etcd_port: int
    etcd_peer_port: int

    @property
    def url(self) -> str:
        return f"https://{self.address}:{self.port}"

    @property
    def kubeconfig(self) -> Path:
        return self.directory / "kubeconfig"

    @property
    def certificate(self) -> Path:
        return self.directory / "server.crt"

    @property
    def key(self) -> Path:
        return self.directory / "server.key"

    def write_credentials(self) -> None:
        """One self-signed certificate for serving and for signing tokens, and an administrator."""
        self.directory.mkdir(parents=True, exist_ok=True)
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = _self_signed(key, self.address).public_bytes(serialization.Encoding.PEM)
        token = secrets.token_hex(16)
        cluster = {"server": self.url, "certificate-authority-data": base64.b64encode(certificate).decode()}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "dev", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "dev", "context": {"cluster": "dev", "user": "admin"}}],
            "current-context": "dev",
        }
        private_key = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        for path, content in {
            self.certificate: certificate,
            self.key: private_key,
            self.directory / "tokens.csv": f"{token},admin,admin,system:masters\n".encode(),
            self.kubeconfig: json.dumps(kubeconfig, indent=2).encode(),
        }.items():
            path.touch(mode=0o600)
            path.write_bytes(content)

    def etcd_command(self) -> list[str]:
        clients, peers = (f"http://127.0.0.1:{port}" for port in (self.etcd_port, self.etcd_peer_port))
        return [
            str(kubernetes_bin() / "etcd"),
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            # The data is thrown away anyway, and a busy disk would stall every write.
            "--unsafe-no-fsync",
        ]

    def apiserver_command(self, *flags: str) -> list[str]:
        return [
            str(kubernetes_bin() / "kube-apiserver"),
            f"--etcd-servers=http://127.0.0.1:{self.etcd_port}",
            f"--bind-address={self.address}",
            f"--advertise-address={self.address}",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--token-auth-file={self.directory / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            f"--service-cluster-ip-range={SERVICE_NETWORK}",
            # Streamed lists rely on progress notifications that etcd 3.4.16 does not send.
            "--feature-gates=WatchList=false",
            *flags,
        ]

    def request(self, method: str, path: str, body: object = None) -> Any:
        """Call the API as the administrator. A refusal raises OSError, as a lost connection does."""
        token = json.loads(self.kubeconfig.read_text())["users"][0]["user"]["token"]
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.certificate)),
        )
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        with opener.open(request, timeout=10) as reply:
            return (
                json.load(reply) if reply.headers.get_content_type() == "application/json" else reply.read()
            )

    def answers(self, path: str) -> bool:
        try:
            self.request("GET", path)
        except OSError:
            return False
        return True


def _self_signed(key: ec.EllipticCurvePrivateKey, address: str) -> x509.Certificate:
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "kube-apiserver")])
    names = [
        x509.IPAddress(ipaddress.ip_address(address)),
        x509.IPAddress(SERVICE_NETWORK[1]),
        x509.DNSName("kubernetes.default.svc"),
        x509.DNSName("kubernetes.default.svc.cluster.local"),
    ]
    now = datetime.datetime.now(datetime.UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(hours=1))
        .not_valid_after(now + datetime.timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
