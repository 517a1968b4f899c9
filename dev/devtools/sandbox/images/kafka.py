"""A stand-in for apache/kafka: the released jars, in the official image's layout."""

import os
import shutil
from pathlib import Path

from devtools import toolchain
from devtools.commands import run
from devtools.sandbox.images import Image, java
from devtools.sandbox.images.archive import assembled
from devtools.sandbox.images.rootfs import add_base

VERSION = "4.3.1"

_FILES = Path(__file__).with_name("kafka-files")
_TOOLS = {
    "kafka-storage": "kafka.tools.StorageTool",
    "kafka-configs": "kafka.admin.ConfigCommand",
    "kafka-acls": "org.apache.kafka.tools.AclCommand",
    "kafka-cluster": "org.apache.kafka.tools.ClusterTool",
    "kafka-console-consumer": "org.apache.kafka.tools.consumer.ConsoleConsumer",
    "kafka-console-producer": "org.apache.kafka.tools.ConsoleProducer",
    "kafka-consumer-groups": "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
    "kafka-features": "org.apache.kafka.tools.FeatureCommand",
    "kafka-get-offsets": "org.apache.kafka.tools.GetOffsetShell",
    "kafka-leader-election": "org.apache.kafka.tools.LeaderElectionCommand",
    "kafka-log-dirs": "org.apache.kafka.tools.LogDirsCommand",
    "kafka-metadata-quorum": "org.apache.kafka.tools.MetadataQuorumCommand",
    "kafka-producer-perf-test": "org.apache.kafka.tools.ProducerPerformance",
    "kafka-reassign-partitions": "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
    "kafka-topics": "org.apache.kafka.tools.TopicCommand",
    "kafka-verifiable-consumer": "org.apache.kafka.tools.VerifiableConsumer",
    "kafka-verifiable-producer": "org.apache.kafka.tools.VerifiableProducer",
}


def tags(version: str = VERSION) -> tuple[str, str]:
    """The second tag names the same image, for tests that change a pod template."""
    return version, f"{version}-rebuilt"


def image(version: str = VERSION) -> Image:
    config = {
        "Env": java.ENVIRONMENT,
        "Cmd": ["sh"],
        # By name, as in the official image, so that a chart that omits runAsUser fails here too.
        "User": "appuser",
    }
    inputs: list[str | Path] = [version, Path(__file__), *java.SOURCES, *sorted(_FILES.iterdir())]
    names = [f"docker.io/apache/kafka:{tag}" for tag in tags(version)]
    return assembled("kafka", lambda root: _fill(root, version), config, inputs, names)


def _fill(root: Path, version: str) -> None:
    add_base(root)
    java.add_java(root)
    _add_kafka(root / "opt/kafka", version)
    _archive_classes(root)
    data = root / "var/lib/kafka/data"
    data.mkdir(parents=True)
    os.chown(data, 1000, 1000)


def _archive_classes(root: Path) -> None:
    """In the image's own paths, and in namespaces that take its broker and its mounts with them."""
    for directory in ("dev", "proc"):
        (root / directory).mkdir(exist_ok=True)
    enter = 'mount --rbind /dev "$0/dev" && exec chroot "$0" /bin/env -i "$@" /bin/sh -s'
    isolated = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child")
    run(*isolated, "sh", "-c", enter, root, *java.ENVIRONMENT, input=(_FILES / "archive-classes").read_text())


def _add_kafka(home: Path, version: str) -> None:
    shutil.copytree(toolchain.kafka_libs(version), home / "libs")
    scripts = {path.name: path.read_text() for path in _FILES.glob("*.sh")} | {
        f"{name}.sh": f'#!/bin/sh\nexec /opt/kafka/bin/kafka-run-class.sh {main} "$@"\n'
        for name, main in _TOOLS.items()
    }
    for directory in ("bin", "config"):
        (home / directory).mkdir()
    for name, text in scripts.items():
        (home / "bin" / name).write_text(text)
        (home / "bin" / name).chmod(0o755)
    shutil.copy(_FILES / "log4j2.properties", home / "config")
