"""What the sandbox needs from the machine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from devtools.cache import say
from devtools.commands import run
from devtools.sandbox.errors import SandboxError

# Looked for by program, so that the containerd of a Docker installation is used and not replaced.
_DEBIAN_PACKAGES = {
    "containerd": "containerd",
    "ctr": "containerd",
    "runc": "runc",
    "buildah": "buildah",
    "busybox": "busybox-static",
    "iptables": "iptables",
    "conntrack": "conntrack",
    "ip": "iproute2",
    "unshare": "util-linux",
    "nsenter": "util-linux",
}
_CNI_DIRECTORIES = ("/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin")


def require_root() -> None:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise SandboxError("the sandbox runs a kubelet and containerd, which takes Linux and root.")


def require_overlay_support(directory: Path, variable: str) -> None:
    existing = next(path for path in (directory, *directory.parents) if path.exists())
    if run("stat", "--file-system", "--format=%T", existing).stdout.strip() == "overlayfs":
        raise SandboxError(
            f"{directory} is on overlayfs, which cannot hold container layers. "
            f"Set {variable} to a directory on another file system."
        )


def cni_plugins() -> Path | None:
    return next((path for path in map(Path, _CNI_DIRECTORIES) if (path / "bridge").exists()), None)


def missing_packages() -> list[str]:
    missing = {package for program, package in _DEBIAN_PACKAGES.items() if not shutil.which(program)}
    return sorted(missing if cni_plugins() else missing | {"containernetworking-plugins"})


def install_packages() -> None:
    if not (packages := missing_packages()):
        return
    if not shutil.which("apt-get"):
        raise SandboxError(
            f"install your system's equivalents of these Debian packages: {' '.join(packages)}"
        )
    say(f"Installing system packages with apt-get, which `down` does not remove: {' '.join(packages)}")
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    apt = ["apt-get", "--quiet", "--option=DPkg::Lock::Timeout=300"]
    # One dead repository fails the update, and need not stop the installation.
    subprocess.run([*apt, "update"], stdout=2, env=environment)
    install = [*apt, "install", "--yes", "--no-install-recommends", "--no-remove", *packages]
    if subprocess.run(install, stdout=2, env=environment).returncode:
        raise SandboxError(f"apt-get could not install {' '.join(packages)}")


def load_kernel_modules() -> None:
    # They may be built in, and then there may be no modprobe either.
    if shutil.which("modprobe"):
        run("modprobe", "--all", "overlay", "bridge", "br_netfilter", check=False)
