import pytest

from brokerconfig.manifests.objects import Object
from brokerconfig.platforms.choosing import declared_workloads
from brokerconfig.platforms.statefulset.declared import DeclaredStatefulSets
from brokerconfig.preview.explaining import NoSuchKeyError, explain
from brokerconfig.preview.explaining_queues import DeclaredQueue
from brokerconfig.preview.object_sets import as_settled, object_set_of, objects_by_cluster
from brokerconfig.state.ledger import BrokerEntry, Ledger
from tests.unit.cli.calling import body, call, cluster, override, policy, stateful_set
from tests.unit.cli.test_by_address import external
from tests.unit.specs import NOW


def explained(asked, **spec):
    audit = policy("audit", partitions=6, durability="fsync", retention={"maxAge": "1h"})
    world = as_settled(Object.of(body, "shop") for body in (cluster(**spec), audit))
    (cluster_objects,) = objects_by_cluster(world, DeclaredStatefulSets, offline=True).values()
    (found,) = explain(cluster_objects, None, asked, NOW)
    return found.name, [layer.value for layer in found.layers]


def test_a_policys_own_field_is_explained_as_what_the_engine_makes_of_it():
    assert explained("partitions") == ("partitions", [6])
    assert explained("durability") == ("flush.messages", [1])
    assert explained("spec.retention.maxAge") == ("retention.ms", [3_600_000])
    assert explained("retention.maxAge", engine="fluxmq", version="0.52") == ("retention.max_age", ["1h"])


@pytest.mark.parametrize(
    ("asked", "answer"), [("durability", "set flushDiskType"), ("partition", "did you mean partitions")]
)
def test_a_field_that_the_engine_lacks_or_that_is_misspelt_says_what_to_ask_for(asked, answer):
    with pytest.raises(NoSuchKeyError, match=answer):
        explained(asked, engine="rocketmq", version="5.5")


@pytest.mark.parametrize(
    ("is_applied", "run"), [(True, ("DEBUG", "applied")), (False, (None, "not applied"))]
)
def test_an_overrides_key_on_an_external_broker_is_applied_only_if_the_ledger_says_so(is_applied, run):
    key = "log4j.logger.kafka"
    orders = external()
    orders["metadata"]["generation"] = 1
    orders["status"] = {"observedGeneration": 1, "brokers": [{"name": "0", "state": "Applied"}]}
    debug = {"clusterRef": {"name": "orders"}, "target": {"brokers": [0]}, "config": {key: "DEBUG"}}
    world = object_set_of(
        Object.of(each, "shop") for each in (orders, body("BrokerOverride", "debug", debug))
    )
    (objects,) = objects_by_cluster(world, declared_workloads, offline=False).values()
    entry = BrokerEntry(node=objects.specs.nodes[0], reported={key: "DEBUG"} if is_applied else {})
    (found,) = explain(objects, Ledger(brokers={"0": entry}), key, NOW)
    assert [(broker.running, broker.state) for broker in found.brokers] == [run]


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["--engine=kafka", "retention.ms"], 0, "Default: the brokers' log.retention.ms, by default 7d"),
        (["--engine=kafka", "--version=3.9", "zookeeper.connect"], 0, "a key of a broker in kafka 3.9"),
        (["--engine=rocketmq", "fileReservedTime"], 0, "Default: 3d"),
        (["--engine=fluxmq", "retention.maxAge"], 0, "retention.max_age, a key of a queue"),
        (["--engine=kafka", "retention.msec"], 2, "did you mean retention.ms?"),
        (["--engine=kafak", "retention.ms"], 2, "did you mean kafka?"),
        (
            ["--engine=kafka", "--version=2", "retention.ms"],
            2,
            "--version: kafka has no catalog '2'; use one of",
        ),
        (["retention.ms"], 2, "or add --engine"),
        (["orders", "retention.ms", "--version=4.3"], 2, "--version goes with --engine"),
    ],
)
def test_a_key_is_explained_with_no_cluster(words, code, said):
    done = call("explain", *words)
    assert (done.exit_code, said in done.output) == (code, True), done.output


def reporting(body, reason="Applied", **status):
    conditions = [
        {"type": kind, "status": str(reason == "Applied"), "reason": reason} for kind in ("Ready", "Applied")
    ]
    body["metadata"] |= {"generation": 1, "creationTimestamp": "2020-01-01T00:00:00Z"}
    return body | {"status": {"observedGeneration": 1, "conditions": conditions, **status}}


def queue_runs(key, *bodies, config=None, discard=None, **spec):
    brokers = [{"name": f"orders-{ordinal}", "state": "Applied"} for ordinal in range(3)]
    orders = reporting(cluster(config, **spec), brokers=brokers, discard=discard)
    world = object_set_of(Object.of(each, "shop") for each in (orders, stateful_set(), *bodies))
    (objects,) = objects_by_cluster(world, declared_workloads, offline=False).values()
    (value,) = DeclaredQueue(objects, None, "audit", NOW).only([key]).values
    return value.running if value.known else "unknown", value.source, value.state


def owner(reason="Applied", status=None, **spec):
    return reporting(policy("audit", **spec), reason, owner="shop/audit", partitions=1, **status or {})


HOUR, OWN, INHERITED = 3_600_000, "QueuePolicy/shop/audit", "the brokers' log.retention.ms"


def test_a_queue_inherits_what_the_brokers_run():
    assert queue_runs("retention.ms", owner(), config={"log.retention.hours": 2}) == (
        2 * HOUR,
        INHERITED,
        "inherited",
    )
    assert queue_runs("retention.ms") == ("unknown", INHERITED, "unless set on the queue")


def test_a_held_key_runs_its_earlier_value_or_the_inherited_one():
    def held(**pending):
        status = {"pendingKeys": [{"key": "retention.ms", **pending}]}
        return queue_runs("retention.ms", owner("WouldDiscard", status, retention={"maxAge": "1h"}))

    assert held(running=5 * HOUR) == (5 * HOUR, OWN, "WouldDiscard")
    assert held() == (168 * HOUR, OWN, "WouldDiscard")


def test_an_edit_that_the_operator_has_not_seen_is_not_said_to_run():
    edited = owner(retention={"maxAge": "1h"})
    edited["metadata"]["generation"] = 2
    assert queue_runs("retention.ms", edited) == ("unknown", OWN, "not seen yet")


@pytest.mark.parametrize(
    ("reason", "lasts", "runs"),
    [
        ("Applied", {}, (9 * HOUR, "BrokerOverride/replay", "applied")),
        ("Rejected", {}, ("unknown", "BrokerOverride/replay", "Rejected")),
        ("Expired", {"expiresAfter": "1h"}, (HOUR, OWN, "applied")),
        (
            "WouldDiscard",
            {"expiresAfter": "1h"},
            ("unknown", OWN, "BrokerOverride replay has yet to fall back"),
        ),
    ],
)
def test_an_override_beats_the_policy_until_its_key_has_fallen_back(reason, lasts, runs):
    replay = reporting(override("replay", {"retention.ms": "9h"}, {"queues": ["audit"]}, **lasts), reason)
    assert queue_runs("retention.ms", owner(retention={"maxAge": "1h"}), replay) == runs


def test_the_value_of_a_deleted_object_may_be_held():
    assert queue_runs("retention.ms", owner(), discard={"queues": ["audit"]})[0] == "unknown"


@pytest.mark.parametrize(
    ("engine", "version", "config", "key", "value"),
    [
        ("fluxmq", "0.52", {"storage.queue_ack_durability": "fsync"}, "ack_durability", "fsync"),
        ("rocketmq", "5.5", {}, "perm", 6),
    ],
)
def test_a_queue_of_any_engine_has_what_it_does_not_set(engine, version, config, key, value):
    assert queue_runs(key, owner(), config=config, engine=engine, version=version)[0] == value
