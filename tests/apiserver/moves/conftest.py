import pytest

from devtools.waiting import wait_for
from tests.apiserver.moves.movable import movable_kafka


@pytest.fixture(scope="package")
def brokers(tmp_path_factory):
    with movable_kafka(tmp_path_factory.mktemp("movable")) as found:
        yield found


@pytest.fixture
def kafka(brokers, attached):
    """With no topic, and attached to. Each test must end with no key left on a broker."""
    attached.attach(brokers.bootstrap)
    attached.until("Applied")
    yield brokers
    attached.kubectl("delete", "queuepolicies", f"--selector=test={attached.name}")
    for topic in {topic for topic, _ in brokers.placement()}:
        brokers.delete(topic)
    attached.edit(drain=None, rollout=None)
    wait_for("every throttle and cordon to be lifted", lambda: not brokers.all_broker_keys(), timeout=30)
