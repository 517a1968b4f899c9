"""The keys of Apache's broker, name server and controller, by reflection over their jars."""

import json
import re
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from devtools.commands import run
from devtools.rocketmq import java_libs
from devtools.toolchain import java_bin

_SERVER = "org.apache.rocketmq.remoting.netty.NettyServerConfig"
CLASSES = {
    "broker": (
        "org.apache.rocketmq.common.BrokerConfig",
        "org.apache.rocketmq.store.config.MessageStoreConfig",
        "org.apache.rocketmq.auth.config.AuthConfig",
        "org.apache.rocketmq.remoting.netty.NettyClientConfig",
        _SERVER,
    ),
    "nameserver": ("org.apache.rocketmq.common.namesrv.NamesrvConfig",),
    "controller": ("org.apache.rocketmq.common.ControllerConfig",),
}

_PROGRAM = Path(__file__).with_name("RocketMqKeys.java")
_FROM_THE_NETWORK = ("brokerIP1", "brokerIP2", "brokerName")

Facts = dict[str, Any]


def java_command(program: Path, home: Path, *options: str) -> list[str]:
    """Runs a single-file Java program against the jars, which write their logs under `home`."""
    quick_start = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    settings = [*quick_start, f"-Duser.home={home}", *options]
    return [str(java_bin() / "java"), *settings, "-cp", f"{java_libs()}/*", str(program)]


def keys() -> dict[str, dict[str, Facts]]:
    # A default on which two unlike machines disagree is the host's, not the broker's.
    one, other = _ask_jars(processors=1), _ask_jars(processors=61)
    classes = _class_files()
    return {
        role: {
            name: _entry(name, key, other[owner][name], _is_read(name, owner, classes))
            for owner in owners
            for name, key in one[owner].items()
        }
        for role, owners in CLASSES.items()
    }


def _ask_jars(processors: int) -> Facts:
    with TemporaryDirectory() as home:
        command = java_command(_PROGRAM, Path(home), f"-XX:ActiveProcessorCount={processors}")
        said = run(*command, *(owner for owners in CLASSES.values() for owner in owners), env={}).stdout
    facts: Facts = json.loads(said.splitlines()[-1])  # the logging library speaks first
    return facts


def _entry(name: str, key: Facts, elsewhere: Facts, read: bool) -> Facts:
    entry = {"type": key["type"].replace("integer", "int")}
    if "default" in key and key == elsewhere and name not in _FROM_THE_NETWORK:
        entry["default"] = key["default"] if entry["type"] == "string" else json.loads(key["default"])
    if "choices" in key:
        entry["choices"] = key["choices"]
    if not read:
        entry["ignored"] = True
    return entry


def _class_files() -> dict[str, set[bytes]]:
    """The getters that each of RocketMQ's own classes declares or calls, in lower case."""
    getters = {}
    for path in sorted(java_libs().glob("rocketmq-*.jar")):
        with zipfile.ZipFile(path) as jar:
            for name in jar.namelist():
                if name.endswith(".class") and "/shaded/" not in name and "/logging/" not in name:
                    found = re.findall(rb"(?:get|is)[A-Za-z0-9]+", jar.read(name))
                    getters[name.removesuffix(".class").replace("/", ".")] = {x.lower() for x in found}
    return getters


def _is_read(name: str, owner: str, classes: dict[str, set[bytes]]) -> bool:
    wanted = {f"{verb}{name}".lower().encode() for verb in ("get", "is")}
    # With no getter of its name, a key may be read under another.
    return not wanted & classes[owner] or any(
        wanted & getters for other, getters in classes.items() if other != owner
    )
