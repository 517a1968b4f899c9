from dataclasses import replace

import pytest

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.overrides import judge_override
from brokerconfig.admission.policies import PolicySiblings, judge_policy
from brokerconfig.api.policy import PolicyManifest
from tests.unit.engines.rocketmq.model import POOLS, STATEFUL_SETS, VERSIONS, Model, rocketmq
from tests.unit.specs import cluster, desired, override, siblings_of, values_of

both = pytest.mark.parametrize("engine", VERSIONS)


def said(findings):
    return "\n".join(map(str, findings))


def pools(index, **changes):
    return [pool | changes if position == index else pool for position, pool in enumerate(POOLS)]


@both
def test_one_pool_is_a_working_cluster_with_name_servers_beside_its_brokers(engine):
    manifest = rocketmq(engine, pools=[{"name": "main", "statefulSet": "orders"}])

    judgement, wanted = judge_cluster(manifest, None, siblings_of()), desired(manifest)

    assert judgement.faults == []
    assert "one runs beside the brokers" in said(judgement.warnings)
    assert values_of(wanted, "brokerRole") == ["ASYNC_MASTER", "SLAVE", "SLAVE"]
    assert values_of(wanted, "namesrvAddr")[0].count(":9876") == 3


@both
def test_broker_keys_reach_only_brokers_and_a_masters_role_only_masters(engine):
    wanted = desired(rocketmq(engine, {"brokerRole": "SYNC_MASTER", "nameserver.orderMessageEnable": True}))

    assert values_of(wanted, "brokerRole")[2:6] == [None, "SYNC_MASTER", "SLAVE", "SLAVE"]
    assert values_of(wanted, "nameserver.orderMessageEnable")[2:4] == [True, None]


@both
@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        (
            {"pools": pools(0, roles=["nameserver", "broker"])},
            "spec.pools[0].roles: a RocketMQ pool has one role",
        ),
        ({"pools": POOLS[:1]}, "no pool has the role broker"),
        ({"pools": pools(2, group="a")}, "spec.pools[2].firstId: pool a starts at 0 too"),
        (
            {"pools": pools(0, config={"listenPort": 1234})},
            "spec.pools[0].config.listenPort: is for the role broker",
        ),
        ({"config": {"brokerRole": "SLAVE"}}, "spec.config.brokerRole: "),
        ({"pools": pools(1, firstId=1, config={"brokerRole": "SYNC_MASTER"})}, "SYNC_MASTER needs the id 0"),
    ],
)
def test_pools_that_cannot_work_are_refused(engine, spec, fault):
    assert fault in said(judge_cluster(rocketmq(engine, **spec), None, siblings_of()).faults)


def test_a_key_for_a_role_that_no_pool_has_is_warned_of():
    manifest = rocketmq("rocketmq", {"controller.electMasterMaxRetryCount": 5})

    assert "reaches no pod" in said(judge_cluster(manifest, None, siblings_of()).warnings)


def test_kafka_has_no_groups():
    manifest = cluster(pools=[{"name": "main", "statefulSet": "orders", "group": "a"}])

    assert "kafka has no replica groups" in said(judge_cluster(manifest, None, siblings_of()).faults)


@both
@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        ({"pools": pools(1, group="other")}, "brokerName would change from a to other"),
        ({"config": {"nameserver.listenPort": 9877}}, "know this name server on port 9876"),
        ({"config": {"mappedFileSizeCommitLog": "16Mi"}}, "is fixed at 1073741824"),
    ],
)
def test_what_would_orphan_data_is_refused_once_the_brokers_have_run(engine, spec, fault):
    siblings = siblings_of(stateful_sets=STATEFUL_SETS, ledger=Model(engine).ledger)

    assert fault in said(judge_cluster(rocketmq(engine, **spec), rocketmq(engine), siblings).faults)


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_rust_broker_may_enforce_tls_only_without_slaves_and_is_warned_about_the_operator(replicas):
    manifest = rocketmq("rocketmq-rust", {"tls.server.mode": "enforcing"})
    sets = {
        name: replace(stateful_set, ordinals=range(replicas)) for name, stateful_set in STATEFUL_SETS.items()
    }

    warnings = said(judge_cluster(manifest, None, siblings_of(stateful_sets=sets)).warnings)

    assert ("a slave copies no topics and no offsets" in warnings) == (replicas == 2)
    assert "first set spec.admin.tls" in warnings


def test_our_defaults_avoid_the_rust_brokers_traps():
    model = Model("rocketmq-rust", {"brokerRole": "SYNC_MASTER", "totalReplicas": 2, "inSyncReplicas": 2})

    assert model.files["a-1.toml"].count('brokerRole = "SLAVE"') == 2
    assert "deleteFileBatchMax = 10" in model.files["a-0.toml"]
    assert 'flushDiskType = "SYNC_FLUSH"' in model.files["a-0.toml"]


@pytest.mark.parametrize(
    ("acl", "spec", "warning"),
    [
        (
            True,
            {"expiresAt": "2099-01-01T00:00:00Z"},
            "live: logging.filter (temporary) unset -> debug (4 brokers)",
        ),
        (True, {}, "restart: logging.filter"),
        (
            False,
            {"expiresAt": "2099-01-01T00:00:00Z"},
            "will be left out: spec.config.logFilter: a running broker",
        ),
    ],
)
def test_the_log_filter_is_live_only_for_a_while_and_with_acls(acl, spec, warning):
    manifest = rocketmq("rocketmq-rust", {"authenticationEnabled": acl, "authorizationEnabled": acl})

    judgement = judge_override(
        override("debug", {"logFilter": "debug"}, **spec),
        siblings_of(manifest, stateful_sets=STATEFUL_SETS),
    )

    assert judgement.faults == []
    assert warning in said(judgement.warnings)


@both
@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        ({"retention": {"maxAge": "3d"}}, "set fileReservedTime"),
        ({"retention": {"maxAge": "3d"}}, "spec.retention.maxAge: "),
        ({"retention": {"maxBytes": "1Gi"}}, "set diskMaxUsedSpaceRatio"),
        ({"retention": {"maxBytes": "1Gi"}}, "spec.retention.maxBytes: "),
        ({"replicas": 2}, "set totalReplicas"),
        ({"durability": "fsync"}, "set flushDiskType"),
        ({"topics": ["a/#"]}, "has no bindings"),
        ({"queue": "pay.in"}, "cannot hold '.'"),
        ({"queue": "%DLQ%audit"}, "one of the brokers' own topics"),
        ({"config": {"writeQueueNums": 4}}, "write spec.partitions"),
        ({"config": {"attributes": {"message.type": "SLOW"}}}, "must be one of NORMAL"),
    ],
)
def test_what_a_topic_cannot_have_is_refused_with_the_way_to_get_it(engine, spec, fault):
    policy = PolicyManifest("shop", "audit", {"clusterRef": {"name": "orders"}, **spec})

    assert fault in said(judge_policy(policy, None, siblings_of(rocketmq(engine)), PolicySiblings()).faults)


@both
def test_a_quota_is_refused(engine):
    quota = override("etl", {"producer_byte_rate": 1}, {"client": {"user": "etl"}})

    assert f"{engine} has none" in said(judge_override(quota, siblings_of(rocketmq(engine))).faults)


DIALS = {"namesrvAddr": "n-0.n.shop.svc:9876"}


@both
def test_a_name_server_cannot_leave_the_port_that_brokers_dial_even_before_the_first_boot(engine):
    moved = {"nameserver.listenPort": 9877}
    siblings = siblings_of(rocketmq(engine, DIALS), stateful_sets=STATEFUL_SETS)

    by_cluster = judge_cluster(rocketmq(engine, DIALS | moved), None, siblings)
    by_override = judge_override(override("port", moved, {"pools": ["n"]}), siblings)

    for judgement in (by_cluster, by_override):
        (fault,) = judgement.faults
        assert fault.path == "spec.config.nameserver.listenPort"
        assert "know this name server on port 9876" in fault.message


def test_brokers_cannot_dial_a_pool_on_a_port_that_it_does_not_have():
    booted = siblings_of(stateful_sets=STATEFUL_SETS, ledger=Model("rocketmq").ledger)
    controlled = rocketmq(
        "rocketmq",
        {"controllerAddr": "c-0.c:9878", "controller.listenPort": 9879},
        pools=[*POOLS, {"name": "c", "statefulSet": "c", "roles": ["controller"]}],
    )

    def faults(address):
        return said(judge_cluster(rocketmq("rocketmq", {"namesrvAddr": address}), None, booted).faults)

    assert "spec.config.namesrvAddr: namesrvAddr has n-0.n:9877, but that pod" in faults("n-0.n:9877")
    assert faults("n-0.n:9876, elsewhere.example:9877") == ""
    assert "that pod listens on 9879" in said(judge_cluster(controlled, None, siblings_of()).faults)


@pytest.mark.parametrize("key", ["listenPort", "nameserver.listenPort"])
def test_an_unusual_port_is_warned_of_wherever_it_is_written(key):
    by_cluster = judge_cluster(rocketmq("rocketmq", {key: 7000}), None, siblings_of())
    by_override = judge_override(override("port", {key: 7000}), siblings_of(rocketmq("rocketmq")))

    for judgement in (by_cluster, by_override):
        assert f"spec.config.{key}: the operator changes no probe" in said(judgement.warnings)


@pytest.mark.parametrize(
    ("engine", "guarded", "started_on", "restarts"),
    [
        ("rocketmq-rust", False, False, ["a-0", "b-0"]),
        ("rocketmq-rust", False, True, []),
        ("rocketmq", False, False, []),
        ("rocketmq", True, False, ["a-0", "b-0"]),
    ],
)
def test_admission_knows_who_restarts_to_create_topics_again(engine, guarded, started_on, restarts):
    key, guard = "autoCreateTopicEnable", {"validateSystemTopicWhenUpdateTopic": guarded}
    model = Model(engine, guard | {key: started_on})
    model.config[key] = False
    model.settle()
    siblings = siblings_of(stateful_sets=STATEFUL_SETS, ledger=model.ledger)

    judgement = judge_cluster(rocketmq(engine, guard), rocketmq(engine, model.config), siblings)
    del model.config[key]
    model.settle()

    assert [name for name, _ in model.evicted] == restarts
    assert (f"restart: {key} false -> true (2 brokers)" in said(judgement.warnings)) == bool(restarts)
    assert f"live: {key} false -> true ({4 - len(restarts)} brokers)" in said(judgement.warnings)


@both
def test_a_shorter_retention_is_said_to_discard_data_also_where_it_takes_a_restart(engine):
    def plan(hours):
        new, old = (rocketmq(engine, {"fileReservedTime": value}) for value in (hours, 48))
        return said(judge_cluster(new, old, siblings_of()).warnings)

    assert "may discard data" in plan(24)
    assert "may discard data" not in plan(96)


def topic(name, **spec):
    return PolicyManifest("shop", name, {"clusterRef": {"name": "orders"}, **spec})


@pytest.mark.parametrize(("name", "stalls"), [("orders", True), ("a", True), ("n", False)])
def test_a_topic_named_after_the_cluster_or_a_group_is_said_to_stall(name, stalls):
    (warning,) = judge_policy(topic(name), None, siblings_of(rocketmq("rocketmq")), PolicySiblings()).warnings

    assert str(warning).startswith("will stall: metadata.name: the brokers keep" if stalls else "live: ")


def test_a_change_of_a_topics_fixed_key_is_said_to_stall_and_taking_it_back_is_not():
    simple, batched = topic("audit"), topic("audit", config={"queue.type": "BatchCQ"})
    rejected = replace(batched, status={"conditions": [{"type": "Stalled", "status": "True"}]})
    siblings = siblings_of(rocketmq("rocketmq"))

    (warning,) = judge_policy(batched, simple, siblings, PolicySiblings()).warnings

    assert str(warning).startswith("will stall: spec.config.queue.type: is fixed when a queue is created")
    assert "will stall" not in said(judge_policy(simple, rejected, siblings, PolicySiblings()).warnings)
