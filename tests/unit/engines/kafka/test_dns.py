"""dns.sh in a real shell, on the files that a kubelet would write, and what the operator reads of it."""

import os
import subprocess
from types import SimpleNamespace

import pytest

from brokerconfig.engines import properties
from brokerconfig.engines.kafka import dns
from brokerconfig.engines.kafka.admin.describing import ConfigSource, report_of
from brokerconfig.engines.kafka.engine import Kafka
from brokerconfig.engines.startup import with_includes

CATALOG = Kafka().catalog("4.3")
HOST = "orders-0.orders.shop.svc"
SEARCH = "search shop.svc.k8s.example svc.k8s.example k8s.example\n"
FILED = {
    "advertised.listeners": f"A://{HOST}:9092,B://{HOST}.k8s.example:9093,C://lb.example.com:9094",
    "controller.quorum.voters": f"0@{HOST}:9093,1@orders-1.orders.shop.svc:9093",
}


def run(root, call, **environment):
    """Returns the keys that Kafka would read."""
    (root / "file").write_text(properties.render(FILED))
    setup = 'set -eu; pod=orders-0 file=file; setting() { sed -n "s/^$1=//p" "$file"; }\n'
    script = with_includes(f"{setup}# @DNS@\n{call}", dns.__package__)
    subprocess.run(
        ["sh", "-c", script], cwd=root, env={"PATH": os.environ["PATH"], **environment}, check=True
    )
    return properties.parse((root / "file").read_text())


def reported(keys):
    entries = []
    for name, text in keys.items():
        entry = {"name": name, "value": text if CATALOG.find(name) else None}
        layer = SimpleNamespace(**entry, source=ConfigSource.FILE)
        entries.append(SimpleNamespace(**entry, config_source=ConfigSource.FILE, synonyms=[layer]))
    return report_of("id", entries, CATALOG)


def completed(root, resolver, library, hosts=f"10.0.0.7\t{HOST}.k8s.example\torders-0\n"):
    files = {"etc/hosts": f"127.0.0.1\tlocalhost\n{hosts}", "etc/resolv.conf": resolver, f"lib/{library}": ""}
    for path, text in files.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(text)
    return run(root, "complete_names .")


@pytest.mark.parametrize(
    ("resolver", "library"),
    [
        (f"{SEARCH}options ndots:3\n", "ld-musl-x86_64.so.1"),
        (f"{SEARCH}options edns0 ndots:1 timeout:2\n", "ld-musl-aarch64.so.1"),
        (SEARCH, "ld-musl-x86_64.so.1"),
        ("search shop.svc.k8s.example\noptions ndots:5\n", "ld-linux.so.2"),
    ],
)
def test_names_that_cannot_work_get_the_domain_and_that_is_no_difference(tmp_path, resolver, library):
    keys = completed(tmp_path, resolver, library)

    assert {key: keys[key] for key in FILED} == {
        key: text.replace(".svc:", ".svc.k8s.example:") for key, text in FILED.items()
    }
    assert reported(keys) == reported(FILED)


@pytest.mark.parametrize(
    ("ndots", "library"), [(5, "ld-musl-x86_64.so.1"), (4, "ld-musl-x86_64.so.1"), (1, "ld-linux.so.2")]
)
def test_names_that_work_are_left_as_they_are(tmp_path, ndots, library):
    assert completed(tmp_path, f"{SEARCH}options ndots:{ndots}\n", library) == FILED


def test_no_domain_is_guessed(tmp_path):
    assert completed(tmp_path, "", "ld-musl-x86_64.so.1", hosts="10.0.0.7\torders-0\n") == FILED


@pytest.mark.parametrize(
    ("own_flags", "seconds"),
    [
        ("", 1),
        ("-Dsun.net.inetaddr.ttl=60 -Dsun.net.inetaddr.negative.ttl=10", 60),
        ("-Dsun.net.inetaddr.ttl=3600", 3600),
        ("-Dsun.net.inetaddr.ttl=-1", 2**31 - 1),
        ("-Djava.security.properties=/mine", 30),
    ],
)
def test_a_broker_tells_how_long_it_keeps_an_address(tmp_path, own_flags, seconds):
    ours = "-Djava.security.properties=/ours -Dsun.net.inetaddr.ttl=1 -Dsun.net.inetaddr.negative.ttl=1"
    keys = run(tmp_path, "tell_lookup_ttl", JAVA_TOOL_OPTIONS=ours, KAFKA_OPTS=own_flags)
    assert reported(keys).lookup_ttl == seconds


def test_a_broker_that_another_script_started_has_the_jvms_default():
    assert reported(FILED).lookup_ttl == 30


GAVE_UP = "Caused by: java.util.concurrent.CancellationException"


@pytest.mark.parametrize(
    ("log", "fix"),
    [
        (
            f"java.net.UnknownHostException: {HOST}: Name does not resolve\n{GAVE_UP}",
            "publishNotReadyAddresses",
        ),
        ("java.net.UnknownHostException: kafka.example", "advertised.listeners"),
        ("x.KafkaException: Socket server failed to bind to old-1:9092: Unresolved address.", "in listeners"),
    ],
)
def test_a_name_that_cannot_be_resolved_is_the_error(log, fix):
    reading = Kafka().read_log(log)
    assert reading.error == reading.unresolved
    assert "cannot be resolved" in reading.error and fix in reading.error


def test_a_peer_that_is_away_hides_no_other_error():
    reading = Kafka().read_log(f"java.net.UnknownHostException: {HOST}\njava.lang.OutOfMemoryError: heap")
    assert reading.error == "java.lang.OutOfMemoryError: heap"
