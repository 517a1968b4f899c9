"""Stand-ins for RocketMQ's official images, with their names, users and modes."""

import os
import shutil
from pathlib import Path

from devtools import rocketmq, toolchain
from devtools.commands import run
from devtools.sandbox.images import Image, java
from devtools.sandbox.images.archive import assembled
from devtools.sandbox.images.rootfs import add_base, add_program

# By each project's release guide, and not from the chart, which must not get away with another tag.
NAMES = {
    "rocketmq": f"apache/rocketmq:{rocketmq.JAVA_VERSION}",
    "rustBroker": f"ghcr.io/mxsm/rocketmq-rust/broker:{rocketmq.RUST_VERSION}",
    "rustNameServer": f"ghcr.io/mxsm/rocketmq-rust/namesrv:{rocketmq.RUST_VERSION}",
}
HOME = f"/home/rocketmq/rocketmq-{rocketmq.JAVA_VERSION}"

_JAVA_USER = 3000
_DRIVER = Path(__file__).with_name("rocketmq-files") / "Driver.java"
_SOURCES = (Path(__file__), Path(rocketmq.__file__))
# Many of them share two cores. A chart's javaOptions come later on the command line, and so win.
_SMALL_JVM = "-Xms32m -Xmx384m -Xss512k -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData"
_RUST_CONFIG = {
    "Env": [
        "PATH=/usr/local/bin:/usr/bin:/bin",
        *(f"{name}=/var/lib/rocketmq" for name in ("HOME", "ROCKETMQ_HOME")),
        "ROCKETMQ_HEALTH_BIND_ADDR=0.0.0.0:8088",
        "TMPDIR=/tmp/rocketmq",
    ],
    "Cmd": ["sh"],
    "User": "10001:10001",
}


def java_image() -> Image:
    environment = [*java.ENVIRONMENT, f"ROCKETMQ_HOME={HOME}", f"JAVA_TOOL_OPTIONS={_SMALL_JVM}"]
    config = {"Env": environment, "Cmd": ["sh"], "User": "rocketmq", "WorkingDir": f"{HOME}/bin"}
    inputs = [*_SOURCES, *java.SOURCES, _DRIVER]
    return assembled("rocketmq", _fill_java, config, inputs, [f"docker.io/{NAMES['rocketmq']}"])


def rust_image() -> Image:
    aliases = [NAMES["rustBroker"], NAMES["rustNameServer"], "localhost/rocketmq-rust:with-name-server"]
    return assembled("rocketmq-rust", _fill_rust, _RUST_CONFIG, _SOURCES, aliases)


def _fill_base(root: Path) -> None:
    add_base(root)
    # The official images are Ubuntu, and start.sh uses these where it finds them.
    for name in ("bash", "getent"):
        add_program(root, Path(shutil.which(name) or f"/usr/bin/{name}"))


def _fill_java(root: Path) -> None:
    _fill_base(root)
    java.add_java(root)
    libraries = shutil.copytree(rocketmq.java_libs(), root / HOME.lstrip("/") / "lib")
    run(toolchain.java_bin() / "javac", "-cp", f"{libraries}/*", "-d", root / "opt/driver", _DRIVER)
    (root / HOME.lstrip("/") / "bin").mkdir()
    (root / "etc/passwd").write_text(f"rocketmq:x:{_JAVA_USER}:{_JAVA_USER}::/home/rocketmq:/bin/sh\n")
    # Ubuntu's `useradd -m` closes a home to all but its user and group.
    os.chown(root / "home/rocketmq", _JAVA_USER, _JAVA_USER)
    (root / "home/rocketmq").chmod(0o750)


def _fill_rust(root: Path) -> None:
    _fill_base(root)
    for name in ("rocketmq-broker-rust", "rocketmq-namesrv-rust"):
        add_program(root, rocketmq.rust_build() / "bin" / name)
