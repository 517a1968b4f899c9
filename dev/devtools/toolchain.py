"""The pinned programs that tests and generators run, installed into the cache on first use."""

import asyncio
import os
import re
import ssl
import struct
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from devtools.cache import cache_dir, cached, fingerprint, locked, say

KUBERNETES = (
    "kubernetes-server ==1.34.3",
    "kubernetes-node ==1.34.3",
    "kubernetes-client ==1.34.3",
    "kubernetes-helm ==4.2.0",
    "etcd ==3.4.16",
    "coredns ==1.8.4",
)
JAVA = ("openjdk ==21.0.10", "maven ==3.9.16")
PYTHON = ("python ==3.13.16",)

_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_POM = """\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.brokerconfig</groupId>
  <artifactId>{}-libs</artifactId>
  <version>0</version>
  <dependencies>{}</dependencies>
</project>
"""
# Kafka's artifacts leave the choice of a logging backend to whoever packages them.
_LOG4J = "2.25.4"


def kubernetes_bin() -> Path:
    """The directory with etcd, the Kubernetes servers, kubelet, kubectl, helm and coredns."""
    return conda_prefix("kubernetes", KUBERNETES) / "bin"


def java_bin() -> Path:
    """The directory with java, javac, jlink and mvn."""
    return conda_prefix("java", JAVA) / "bin"


def java_home() -> Path:
    return (java_bin() / "java").resolve().parents[1]


def python_prefix() -> Path:
    """A Python that brings its own libraries, for the sandbox's base image."""
    return conda_prefix("python", PYTHON)


def kafka_libs(version: str) -> Path:
    """The directory of jars for one Kafka release, such as "4.3.1": broker, tools and logging."""
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        raise ValueError(f"{version!r} is not a Kafka release: give three numbers, such as 4.3.1")
    artifacts = [("org.apache.kafka", name, version) for name in ("kafka_2.13", "kafka-tools")]
    # The tools of Kafka 3 bring reload4j, the only backend whose levels its brokers can change.
    if not version.startswith("3."):
        artifacts += [
            ("org.apache.logging.log4j", f"log4j-{name}", _LOG4J) for name in ("api", "core", "slf4j-impl")
        ]
    return maven_libs("Kafka", version, artifacts)


def kafka_test_storage_libs(version: str) -> Path:
    """Kafka's own test jar with LocalTieredStorage, a remote tier in a directory."""
    artifacts = [("org.apache.kafka", name, version) for name in ("kafka-storage", "kafka-clients")]
    return maven_libs("Kafka-storage-tests", version, artifacts, classifier="test")


def maven_libs(
    product: str, version: str, artifacts: Sequence[tuple[str, str, str]], classifier: str = ""
) -> Path:
    """The directory with these (group, name, version) artifacts and all that they need to run."""
    variant = f"<classifier>{classifier}</classifier>" if classifier else ""
    pom = _POM.format(
        product.lower(),
        "".join(
            f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>"
            f"<version>{release}</version>{variant}</dependency>"
            for group, name, release in artifacts
        ),
    )

    def download(directory: Path) -> None:
        (directory / "pom.xml").write_text(pom)
        say(f"Downloading {product} {version} from Maven Central into {directory}")
        _maven(directory, _COPY_DEPENDENCIES, "-DincludeScope=runtime", "-DoutputDirectory=libs")

    return cached(f"{product.lower()}-{version}-{fingerprint(pom)}", download) / "libs"


def system_certificates() -> list[bytes]:
    """The authorities that this machine trusts, as DER. Behind a company proxy they include its own."""
    return ssl.create_default_context().get_ca_certs(binary_form=True)


def _maven(project: Path, *arguments: str) -> None:
    command = [str(java_bin() / "mvn"), "--batch-mode", "--quiet", f"-Dmaven.repo.local={cache_dir()}/maven"]
    environment = {**os.environ, "JAVA_HOME": str(java_home())}
    # The JDK brings a list of authorities of its own, and would ignore the machine's.
    if trusted := system_certificates():
        (project / "trust.jks").write_bytes(_java_key_store(trusted))
        trust = "-Djavax.net.ssl.trustStore=trust.jks -Djavax.net.ssl.trustStoreType=JKS"
        environment["MAVEN_OPTS"] = f"{trust} {os.environ.get('MAVEN_OPTS', '')}"
    # Two Mavens can corrupt the local repository that they share.
    with locked(cache_dir() / "locks" / "maven"):
        subprocess.run([*command, *arguments], cwd=project, env=environment, stdout=2, check=True)


def _java_key_store(certificates: list[bytes]) -> bytes:
    """A JKS file of trusted certificates. keytool would take a JVM start for each of some 150."""
    store = struct.pack(">III", 0xFEEDFEED, 2, len(certificates))
    for index, der in enumerate(certificates):
        # Entry kind, alias, creation time, certificate type, length. With no password, no checksum is read.
        store += struct.pack(">IH4sQH5sI", 2, 4, b"%04d" % index, 0, 5, b"X.509", len(der)) + der
    return store


def conda_prefix(name: str, specs: tuple[str, ...]) -> Path:
    async def solve_and_install(prefix: Path) -> None:
        import rattler  # Slow to import, and needed only while the cache is cold.

        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=cache_dir() / "conda" / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        say(f"{len(records)} packages, {sum(record.size or 0 for record in records) >> 20} MiB")
        await rattler.install(
            records, prefix, cache_dir=cache_dir() / "conda" / "packages", show_progress=sys.stderr.isatty()
        )

    def install(prefix: Path) -> None:
        say(f"Installing {', '.join(specs).replace('==', '')} from conda-forge into {prefix}")
        # In a thread, so that a caller may be inside an event loop already.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, solve_and_install(prefix)).result()

    return cached(f"{name}-{fingerprint(*specs)}", install)
