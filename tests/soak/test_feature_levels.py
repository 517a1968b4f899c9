"""Feature levels of external clusters on older releases. On loopback, with no root."""

# ruff: noqa: F811

from brokerconfig.engines.kafka.features import METADATA_VERSION
from devtools.commands import run
from tests.apiserver.conftest import api_server, attached  # noqa: F401
from tests.apiserver.external.plain_kafka import FIRST, plain_kafka
from tests.apiserver.external.test_features import finalized
from tests.soak.test_attached_kafka import external_operator  # noqa: F401


def test_a_dead_broker_of_the_old_release_stalls_the_upgrade_until_it_is_unregistered(attached, tmp_path):
    with plain_kafka(tmp_path, "4.0", ids=(FIRST, 2)) as kafka:
        attached.attach(kafka.bootstrap, features={METADATA_VERSION: "4.3", "kraft.version": 1})
        attached.until("Unsupported", saying="on broker 1, 2 can go only up to 4.0-IV3; upgrade the brokers")
        attached.until("Unsupported", saying="[kraft.version]: the Kafka on broker 1, 2 can go only up to 0")

        kafka.stop(2)
        kafka.close()
        kafka.version = "4.3"
        kafka.start(FIRST)
        attached.attach(kafka.bootstrap)
        attached.until("Rejected", saying="kafka-cluster.sh unregister --bootstrap-server ADDRESS --id 2")
        assert finalized(kafka)[METADATA_VERSION] == 25

        tool = "org.apache.kafka.tools.ClusterTool"
        run(*kafka._java(), tool, "unregister", "--bootstrap-server", kafka.bootstrap, "--id", "2")
        attached.until("Applied")
        assert finalized(kafka).items() >= {METADATA_VERSION: 30, "kraft.version": 1}.items()


def test_kafka_3_9_has_its_level_raised_only_once_approved(attached, tmp_path):
    with plain_kafka(tmp_path, "3.9", format_flags=["--release-version=3.7"]) as kafka:
        wanted = {METADATA_VERSION: "3.9"}
        attached.attach(kafka.bootstrap, version="3.9", features=wanted, rollout={"approval": "Manual"})
        attached.until("AwaitingApproval")
        assert finalized(kafka) == {METADATA_VERSION: 19}
        attached.edit(rollout=None)
        assert attached.until("Applied")["features"] == [{"name": METADATA_VERSION, "level": "3.9-IV0"}]
        assert finalized(kafka)[METADATA_VERSION] == 21
