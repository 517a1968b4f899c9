"""The offline commands on a RocketMQ that is known by its address."""

import pytest

from tests.unit.cli.calling import body, call, override, stream
from tests.unit.engines.rocketmq.model import VERSIONS

both = pytest.mark.parametrize("engine", VERSIONS)


def external(engine, config):
    spec = {"engine": engine, "version": VERSIONS[engine], "external": {"bootstrap": ["mq.example.com:9876"]}}
    return body("BrokerCluster", "orders", spec | {"config": config})


@both
@pytest.mark.parametrize(
    "config",
    [
        {},
        {"brokerRole": "SYNC_MASTER", "inSyncReplicas": 2, "fileReservedTime": 120},
        {"enableControllerMode": True, "authorizationEnabled": True, "diskMaxUsedSpaceRatio": 88},
    ],
)
def test_what_may_be_valid_with_the_brokers_own_file_passes(engine, config):
    objects = external(engine, config), override("one", {"brokerPermission": 4}, {"brokers": ["east-7-1"]})
    done = call("validate", "-", input=stream(*objects))
    assert (done.exit_code, "warning" in done.output) == (0, False), done.output


@pytest.mark.parametrize(
    ("engine", "config", "said"),
    [
        *((engine, {"maxMessageSize": 10}, "make it at least 1024") for engine in VERSIONS),
        *((engine, {"namesrvAddr": "mq"}, "is not host:port") for engine in VERSIONS),
        *((engine, {"nameserver.listenPort": 1}, "only the brokers are managed") for engine in VERSIONS),
        ("rocketmq-rust", {"inSyncReplicas": 3, "totalReplicas": 2}, "cannot wait for more copies"),
        ("rocketmq-rust", {"logFilter": "debug"}, "does not report it"),
    ],
)
def test_what_no_file_could_make_valid_is_refused(engine, config, said):
    done = call("validate", "-", input=stream(external(engine, config)))
    assert (done.exit_code, said in " ".join(done.output.split())) == (1, True), done.output


@pytest.mark.parametrize(("engine", "effect"), [("rocketmq", "live"), ("rocketmq-rust", "not applied")])
def test_plan_needs_no_cluster(engine, effect, tmp_path):
    cluster = external(engine, {"fileReservedTime": 72})
    longer = override("one", {"fileReservedTime": 96}, {"brokers": ["east-0"]})
    (tmp_path / "old.yaml").write_text(stream(cluster))
    planned = call("plan", "-", "--against", tmp_path / "old.yaml", input=stream(cluster, longer)).output
    assert all(words in planned for words in ("fileReservedTime 3d -> 4d", "east-0", effect)), planned
