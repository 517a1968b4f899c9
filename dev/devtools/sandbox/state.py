"""Where a sandbox keeps its files, and its fixed addresses."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from devtools.cache import cache_dir, fingerprint
from devtools.control_plane import ControlPlane
from devtools.sandbox.errors import SandboxError

# These exist only in the sandbox's network namespace, so they cannot clash with the machine's.
NODE_NAME = "sandbox"
NODE_ADDRESS = "10.244.0.1"
POD_NETWORK = "10.244.0.0/16"
BRIDGE = "pods"
# Their names are cached for 30 s, denials too, as by the CoreDNS that Kubernetes ships.
STOCK_DNS_NAMESPACES = tuple(
    f"stock-dns-{use}" for use in ("kafka", "jvm", "rocketmq", "rust", "fluxmq", "bench")
)


@dataclass(frozen=True)
class State:
    directory: Path

    @classmethod
    def from_environment(cls) -> Self:
        return cls(Path(os.environ.get("BROKERCONFIG_SANDBOX") or cache_dir() / "sandbox").resolve())

    @property
    def name(self) -> str:
        """Tells this sandbox's lock and cgroups from another's."""
        return f"brokerconfig-sandbox-{fingerprint(str(self.directory))}"

    @property
    def control_plane(self) -> ControlPlane:
        return ControlPlane(self.directory, NODE_ADDRESS, port=6443, etcd_port=2379, etcd_peer_port=2380)

    @property
    def config(self) -> Path:
        return self.directory / "config"

    @property
    def logs(self) -> Path:
        return self.directory / "logs"

    @property
    def audit_log(self) -> Path:
        """The operator's writes, and its reads of Secrets, of which each pass makes one."""
        return self.logs / "audit.jsonl"

    @property
    def bin(self) -> Path:
        return self.directory / "bin"

    @property
    def init_record(self) -> Path:
        return self.directory / "init.pid"

    @property
    def cgroup_record(self) -> Path:
        return self.directory / "cgroups"

    @property
    def _marker(self) -> Path:
        return self.directory / ".brokerconfig-sandbox"

    def create(self) -> None:
        self.require_ours()
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._marker.touch()
        for directory in (self.config, self.logs, self.bin):
            directory.mkdir()

    def remove(self) -> None:
        self.require_ours()
        if not self._marker.exists():
            return
        # The marker goes last, so that an interrupted removal can be repeated.
        for entry in set(self.directory.iterdir()) - {self._marker}:
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        self._marker.unlink()
        if not self.directory.is_mount():
            self.directory.rmdir()

    def require_ours(self) -> None:
        """`down` deletes the directory as root, so a mistyped variable must not get that far."""
        if not self.directory.exists() or self._marker.exists():
            return
        if not self.directory.is_dir() or any(self.directory.iterdir()):
            raise SandboxError(
                f"{self.directory} holds something other than a sandbox. "
                "Set BROKERCONFIG_SANDBOX to a new or empty directory."
            )
