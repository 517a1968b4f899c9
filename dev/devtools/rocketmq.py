"""The two RocketMQ brokers with their name servers: Apache's jars, and the Rust crates built here."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from devtools.cache import cached, say
from devtools.commands import run
from devtools.toolchain import conda_prefix, maven_libs

JAVA_VERSION = "5.5.0"
RUST_VERSION = "1.0.0"

_OLDEST_COMPILER = (1, 95)


def java_libs() -> Path:
    """The directory of jars for the broker, the name server and the controller."""
    modules = ("broker", "namesrv", "controller")
    artifacts = [("org.apache.rocketmq", f"rocketmq-{name}", JAVA_VERSION) for name in modules]
    return maven_libs("RocketMQ", JAVA_VERSION, artifacts)


def rust_build() -> Path:
    """The directory with the programs in `bin`, and in `target` what else can be linked against."""

    def build(directory: Path) -> None:
        say(f"Building RocketMQ-Rust {RUST_VERSION} from crates.io into {directory}, which takes minutes")
        for crate in ("rocketmq-broker", "rocketmq-namesrv"):
            places = (f"--root={directory}", f"--target-dir={directory / 'target'}")
            # The official images have TLS, which is not a default feature of the broker's crate.
            cargo("install", "--debug", "--locked", "--features=tls", *places, f"{crate}@{RUST_VERSION}")

    return cached(f"rocketmq-rust-{RUST_VERSION}-tls", build)


def cargo(*arguments: str) -> None:
    environment = {**os.environ, "CARGO_PROFILE_DEV_DEBUG": "0", "CARGO_INCREMENTAL": "0"}
    if not _has_new_enough_cargo():
        prefix = conda_prefix("rust", ("rust =={}.{}.0".format(*_OLDEST_COMPILER),))
        environment["PATH"] = f"{prefix / 'bin'}{os.pathsep}{environment['PATH']}"
    subprocess.run(["cargo", "--quiet", *arguments], env=environment, stdout=2, check=True)


def _has_new_enough_cargo() -> bool:
    said = run("cargo", "--version", check=False).stdout if shutil.which("cargo") else ""
    found = re.search(r"(\d+)\.(\d+)", said)
    return found is not None and (int(found[1]), int(found[2])) >= _OLDEST_COMPILER


if __name__ == "__main__":
    java_libs()
    rust_build()
