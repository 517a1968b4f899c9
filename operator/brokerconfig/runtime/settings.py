"""What `brokerconfig run` can be told. Its options describe each field."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Settings:
    namespace: str
    identity: str
    name: str = "brokerconfig"
    kubeconfig: Path | None = None
    watch_namespaces: tuple[str, ...] = ()
    external_hosts: tuple[str, ...] = ()
    token_directory: Path | None = None
    aws_namespaces: tuple[str, ...] = ()
    shard: str = ""
    known_shards: tuple[str, ...] = ()
    bind: str | None = None
    webhook_port: int = 9443
    probe_port: int = 8081
    tls_secret: str | None = None
    certificate_days: float = 365
    lease_seconds: int = 15
    watch_seconds: int = 30
    drain_seconds: float = 5
    log_level: str = "info"

    @property
    def lease_name(self) -> str:
        return f"{self.name}-shard-{self.shard}" if self.shard else self.name
