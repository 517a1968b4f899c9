"""Stand-ins for Kafka's images: the released jars, in a vendor's layout."""

import os
import shutil
from pathlib import Path

from devtools import toolchain
from devtools.commands import run
from devtools.sandbox.images import Image, java, kafka_layouts
from devtools.sandbox.images.archive import assembled
from devtools.sandbox.images.kafka_layouts import APACHE, Layout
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
_TOOLS_OF_KAFKA_3 = {
    "kafka-acls": "kafka.admin.AclCommand",
    "kafka-console-producer": "kafka.tools.ConsoleProducer",
    "zookeeper-server-start": "org.apache.zookeeper.server.ZooKeeperServerMain",
}


def _tools(version: str) -> dict[str, str]:
    if version.startswith("3."):
        return _TOOLS | _TOOLS_OF_KAFKA_3
    if tuple(map(int, version.split("."))) < (4, 4):
        return _TOOLS
    return _TOOLS | {"kafka-configs": "org.apache.kafka.tools.ConfigCommand"}


def tags(version: str = VERSION) -> tuple[str, str]:
    """The second tag names the same image, for tests that change a pod template."""
    return version, f"{version}-rebuilt"


def image(version: str = VERSION, layout: Layout = APACHE) -> Image:
    config = {"Env": layout.environment, "Cmd": ["sh"], "User": layout.user}
    sources = (Path(__file__), Path(kafka_layouts.__file__), *java.SOURCES, *sorted(_FILES.iterdir()))
    inputs: list[str | Path] = [version, layout.repository, *sources]
    names = [f"docker.io/{layout.repository}:{tag}" for tag in tags(version)]
    return assembled("kafka", lambda root: _fill(root, version, layout), config, inputs, names)


def _fill(root: Path, version: str, layout: Layout) -> None:
    add_base(root)
    java.add_java(root)
    os.renames(root / java.JAVA_HOME, _inside(root, layout.java))
    _add_kafka(root, version, layout)
    _archive_classes(root, layout)
    for directory in (*layout.owned, *layout.group_writable):
        _inside(root, directory).mkdir(parents=True, exist_ok=True)
    for directory in layout.owned:
        run("chown", "-R", "1000", _inside(root, directory))
    for directory in layout.group_writable:
        _inside(root, directory).chmod(0o775)


def _archive_classes(root: Path, layout: Layout) -> None:
    """In the image's own paths, and in namespaces that take its broker and its mounts with them."""
    for directory in ("dev", "proc"):
        (root / directory).mkdir(exist_ok=True)
    enter = 'mount --rbind /dev "$0/dev" && exec chroot "$0" /bin/env -i "$@" /bin/sh -s'
    isolated = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child")
    script = layout.fill_in((_FILES / "archive-classes").read_text())
    run(*isolated, "sh", "-c", enter, root, *layout.environment, input=script)


def _add_kafka(root: Path, version: str, layout: Layout) -> None:
    shutil.copytree(toolchain.kafka_libs(version), _inside(root, layout.libs))
    scripts = {path.stem: path.read_text() for path in _FILES.glob("*.sh")} | {
        name: f'#!/bin/sh\nexec @BIN@/kafka-run-class@SUFFIX@ {main} "$@"\n'
        for name, main in _tools(version).items()
    }
    if version.startswith("3."):
        scripts = {name: _for_reload4j(text) for name, text in scripts.items()}
    for directory in (layout.bin, layout.config):
        _inside(root, directory).mkdir(parents=True, exist_ok=True)
    for name, text in scripts.items():
        script = _inside(root, f"{layout.bin}/{name}{layout.suffix}")
        script.write_text(layout.fill_in(text))
        script.chmod(0o755)
    for path in _FILES.glob("*.properties"):
        shutil.copy(path, _inside(root, layout.config))


def _for_reload4j(script: str) -> str:
    """Kafka 3 logs through reload4j, which has its own property and its own files."""
    script = script.replace("-Dlog4j2.configurationFile=", "-Dlog4j.configuration=file:")
    return script.replace("log4j2.properties", "log4j.properties")


def _inside(root: Path, path: str) -> Path:
    return root / path.lstrip("/")
