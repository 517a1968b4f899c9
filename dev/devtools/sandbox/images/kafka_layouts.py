"""Where each vendor's Kafka image keeps its files, and whom it runs as, according to its Dockerfile."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    repository: str
    bin: str
    suffix: str
    """Of the commands' names."""
    libs: str
    config: str
    logs: str
    java: str
    environment: tuple[str, ...]
    user: str
    owned: tuple[str, ...] = ()
    """The directories that belong to user 1000."""
    group_writable: tuple[str, ...] = ()
    """The directories that group 0 may write."""

    def fill_in(self, script: str) -> str:
        for field in ("bin", "suffix", "libs", "config", "logs", "java"):
            script = script.replace(f"@{field.upper()}@", getattr(self, field))
        return script


APACHE = Layout(
    repository="apache/kafka",
    bin="/opt/kafka/bin",
    suffix=".sh",
    libs="/opt/kafka/libs",
    config="/opt/kafka/config",
    logs="/opt/kafka/logs",
    java="/opt/java/openjdk",
    environment=("PATH=/opt/java/openjdk/bin:/usr/local/bin:/usr/bin:/bin", "JAVA_HOME=/opt/java/openjdk"),
    # By name, so that a chart that omits runAsUser fails here too.
    user="appuser",
    owned=("/opt/kafka", "/var/lib/kafka/data"),
    group_writable=("/var/lib/kafka/data",),
)

BITNAMI = Layout(
    repository="bitnami/kafka",
    bin="/opt/bitnami/kafka/bin",
    suffix=".sh",
    libs="/opt/bitnami/kafka/libs",
    config="/opt/bitnami/kafka/config",
    logs="/opt/bitnami/kafka/logs",
    java="/opt/bitnami/java",
    environment=(
        "PATH=/opt/bitnami/java/bin:/opt/bitnami/kafka/bin:/usr/local/bin:/usr/bin:/bin",
        "JAVA_HOME=/opt/bitnami/java",
        "HOME=/",
    ),
    user="1001",
    group_writable=("/opt/bitnami/kafka/logs", "/bitnami/kafka/data"),
)

CONFLUENT = Layout(
    repository="confluentinc/cp-kafka",
    bin="/usr/bin",
    suffix="",
    libs="/usr/share/java/kafka",
    config="/etc/kafka",
    logs="/var/log/kafka",
    java="/usr/lib/jvm/jre",
    environment=("PATH=/usr/local/bin:/usr/bin:/bin:/usr/lib/jvm/jre/bin",),
    user="appuser",
    owned=("/etc/kafka", "/var/log/kafka", "/var/lib/kafka/data"),
    group_writable=("/etc/kafka", "/var/log/kafka", "/var/lib/kafka/data"),
)
