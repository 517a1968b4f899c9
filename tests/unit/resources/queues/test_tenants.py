"""The reconciler's plan for a tenant, on Kafka."""

from dataclasses import replace

import pytest

from brokerconfig.api.status import Reason
from brokerconfig.engines.kafka.config.catalogs import VERSIONS, topic_catalog
from brokerconfig.engines.kafka.queues import tenant_keys
from brokerconfig.engines.queues import Queue
from brokerconfig.resources.queues.access import access_of
from brokerconfig.resources.queues.ledger import QueueEntry, QueueSetting
from brokerconfig.resources.queues.plan import plan_queue
from brokerconfig.resources.queues.policies import read_policy
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.state.resource_ledger import OWNER
from tests.unit.resources.queues.builders import INHERITED, NO_ENTRY, context, manifest, queue, reasons

MIN_ISR = "min.insync.replicas"
USUAL = {**INHERITED, "default.replication.factor": 3}
REFUSED = {"in": Reason.NOT_PERMITTED}


def grant(team, *queues):
    return {"namespaceSelector": {"matchLabels": {"team": team}}, "queues": list(queues)}


def tenant(name="in", namespace="pay", **spec):
    return manifest(name, namespace, **({} if "match" in spec else {"queue": "pay.in"}) | spec)


def plan(manifests, found=None, entry=NO_ENTRY, inherited=USUAL, grants=(), brokers=3):
    usual = context(queueAccess=[grant("pay", "pay.*"), *grants])
    given, policy_set = replace(usual, inherited=[inherited], nodes=usual.nodes[:brokers]), PolicySet()
    for written in manifests:
        labels = {"team": written.namespace}
        policy_set.put(
            written.id, read_policy(written, given, access_of(written, given.grants, labels), labels)
        )
    return plan_queue(given, policy_set, "pay.in", entry, found)


def recorded(source, key, value):
    return QueueEntry("pay/in" if source == OWNER else "", {key: QueueSetting(source, value, seen=True)})


@pytest.mark.parametrize(
    "config",
    [
        {"leader.replication.throttled.replicas": "*"},
        {"follower.replication.throttled.replicas": "0:1"},
        {"preallocate": True},
        {"segment.ms": 1},
        {"segment.jitter.ms": "1d"},
        {"segment.jitter.ms": 70301},
        {"segment.bytes": "1Mi"},
        {"segment.index.bytes": "1Ki"},
        {"segment.index.bytes": "1Gi"},
        {"index.interval.bytes": 0},
        {"max.compaction.lag.ms": 1},
        {"file.delete.delay.ms": "30d"},
        {"min.cleanable.dirty.ratio": 0},
        {"max.message.bytes": "1Gi"},
        {"compression.zstd.level": 22},
    ],
    ids=str,
)
def test_a_key_that_reaches_the_whole_broker_is_only_for_the_clusters_namespace(config):
    named, pattern = plan([tenant(config=config)]), plan([tenant(match="pay.*", config=config)], queue())
    assert not named.change and not pattern.change
    for obstacle in (named.problems[0][1], pattern.patterns[0].obstacle):
        assert obstacle.reason is Reason.NOT_PERMITTED
        assert obstacle.message.startswith(f"spec.config.{next(iter(config))}: ")
    assert plan([tenant(namespace="shop", config=config)]).change.values.keys() == config.keys()


def test_a_tenant_sets_ordinary_keys_and_gets_the_others_from_the_owners_pattern():
    config = {"segment.ms": "1h", "preallocate": False, "cleanup.policy": "compact"}
    small = manifest("small", match="pay.*", config={"segment.bytes": "1Mi"})
    planned = plan([tenant(config=config, durability="fsync"), small])
    assert not planned.problems
    assert planned.change.values.keys() == {*config, "flush.messages", "segment.bytes"}


def test_every_topic_key_has_been_judged_and_its_default_is_within_bounds():
    tables = [*tenant_keys.BOUNDED, *tenant_keys.FORBIDDEN, *tenant_keys.FREE]
    keys = [key for version in VERSIONS for key in topic_catalog(version)]
    assert sorted(tables) == sorted({key.name for key in keys})
    defaults = {key.name: key.default for key in keys if key.name in tenant_keys.BOUNDED}
    assert not list(tenant_keys.check_tenant(defaults))
    assert list(tenant_keys.check_tenant({"a.future.key": 0}))


def test_a_tenants_pattern_never_beats_the_owners():
    owners = manifest("keep", match="*", priority=-5, retention={"maxAge": "30d"})
    for priority in (-5, 1000):
        short = tenant("a", match="pay.*", priority=priority, config={"retention.ms": 1, "flush.ms": 5})
        planned = plan([short, owners], queue())
        assert planned.change.values == {"retention.ms": 2592000000, "flush.ms": 5}
        assert not planned.problems


@pytest.mark.parametrize(
    ("claim", "touched"),
    [
        (tenant("own", "shop"), False),
        (tenant("own", "shop", config={"no.such.key": 1}), False),
        (tenant("own", "audit"), False),
        (tenant("own", "stranger"), True),
        (tenant("own"), True),
    ],
)
def test_a_tenants_pattern_stays_off_a_queue_that_another_namespace_owns(claim, touched):
    pattern = tenant("all", match="pay.*", priority=100, config={"flush.ms": 5})
    planned = plan([claim, pattern], queue(), grants=[grant("audit", "pay.*")])
    assert (planned.change.values, len(planned.patterns)) == (({"flush.ms": 5}, 1) if touched else ({}, 0))


def test_what_a_tenants_pattern_once_set_on_the_owners_queue_is_taken_back():
    pattern = tenant("all", match="pay.*", config={"retention.ms": 1})
    entry = recorded("pay/all", "retention.ms", 1)
    planned = plan([tenant("own", "shop"), pattern], queue({"retention.ms": 1}), entry)
    assert planned.change.values == {"retention.ms": None}


@pytest.mark.parametrize(
    ("spec", "others", "inherited"),
    [
        ({"replicas": 1}, [], {}),
        ({"replicas": 1, "config": {MIN_ISR: 1}}, [], {}),
        ({"replicas": 2}, [], {}),
        ({"replicas": 3, "config": {MIN_ISR: 3}}, [], {}),
        ({"config": {MIN_ISR: 3}}, [], {}),
        ({}, [], {"default.replication.factor": 1}),
        ({"replicas": 3}, [manifest("strict", match="*", config={MIN_ISR: 3})], {}),
        ({"replicas": 2}, [tenant("lax", match="pay.*", config={MIN_ISR: 1})], {}),
    ],
)
def test_a_tenant_cannot_create_a_queue_that_can_never_spare_a_broker(spec, others, inherited):
    refused = plan([tenant(**spec), *others], inherited=USUAL | inherited)
    assert (reasons(refused), bool(refused.change)) == (REFUSED, False)
    assert "can never spare" in refused.problems[0][1].message
    assert plan([tenant(namespace="shop", **spec), *others], inherited=USUAL | inherited).change.create


@pytest.mark.parametrize(
    ("spec", "brokers"), [({}, 3), ({"replicas": 2, "config": {MIN_ISR: 1}}, 3), ({"replicas": 1}, 1)]
)
def test_a_queue_that_holds_up_no_roll_is_created(spec, brokers):
    assert plan([tenant(**spec)], brokers=brokers).change.create


@pytest.mark.parametrize(
    ("spec", "found", "entry"),
    [
        ({"replicas": 1}, queue(), NO_ENTRY),
        ({"config": {MIN_ISR: 3}}, queue(), NO_ENTRY),
        ({"replicas": 3}, queue({MIN_ISR: 3}, replicas=(4,)), NO_ENTRY),
        ({}, queue({MIN_ISR: 1}, replicas=(2,)), recorded(OWNER, MIN_ISR, 1)),
        ({"match": "pay.*", "config": {MIN_ISR: 3}}, queue(), NO_ENTRY),
    ],
)
def test_a_tenant_cannot_change_a_queue_into_one_that_can_never_spare_a_broker(spec, found, entry):
    refused = plan([tenant(**spec)], found, entry)
    assert (reasons(refused), bool(refused.change)) == (REFUSED, False)


def test_a_tenants_pattern_is_left_out_of_a_creation_that_it_would_spoil():
    planned = plan([tenant(), tenant("strict", match="pay.*", config={MIN_ISR: 3})])
    assert (planned.change.create, planned.change.values) == (True, {})
    assert reasons(planned) == {"strict": Reason.NOT_PERMITTED}


def test_a_tenant_cannot_lower_replicas_to_the_min_isr_that_its_pattern_has_set():
    policies = [tenant(replicas=2), tenant("strict", match="pay.*", config={MIN_ISR: 2})]
    inherited = USUAL | {MIN_ISR: 1}
    entry = recorded("pay/strict", MIN_ISR, 2)

    refused = plan(policies, Queue(1, (3,), {MIN_ISR: 2}, inherited), entry, inherited)

    assert (reasons(refused), bool(refused.change), refused.moving) == (REFUSED, False, False)
    assert plan(policies[:1], Queue(1, (3,), {}, inherited), entry, inherited).moving


@pytest.mark.parametrize("found", [None, queue()], ids=["creation", "update"])
def test_a_tenant_cannot_count_on_the_min_isr_of_a_pattern_that_its_keys_shut_out(found):
    owners = manifest("all", match="*", config={MIN_ISR: 1, "max.compaction.lag.ms": "7d"})

    refused = plan([tenant(replicas=2, config={"min.compaction.lag.ms": "30d"}), owners], found)

    assert reasons(refused) == REFUSED
    assert not refused.change.create and not refused.moving
    assert not plan([tenant(replicas=2), owners], found).problems


def test_a_deleted_pattern_leaves_the_min_isr_that_lets_a_broker_go():
    entry = recorded("pay/lax", MIN_ISR, 1)
    assert not plan([], queue({MIN_ISR: 1}, replicas=(2,)), entry).change
    assert plan([], queue({MIN_ISR: 1}), entry).change.values == {MIN_ISR: None}


def test_a_tenant_may_adopt_and_fix_a_queue_with_one_replica():
    lone = queue(replicas=(1,))
    for policy in (tenant(config={"flush.ms": 5}), tenant(match="pay.*", config={"flush.ms": 5})):
        assert plan([policy], lone).change.values == {"flush.ms": 5}
    fixing = plan([tenant(replicas=3)], lone)
    assert fixing.moving and not fixing.problems


@pytest.mark.parametrize(
    ("others", "grants"), [([manifest("theirs", queue="pay_in")], []), ([], [grant("ops", "pay_*")])]
)
def test_a_tenant_cannot_take_a_name_that_collides_with_one_outside_its_grant(others, grants):
    refused = plan([tenant(), *others], grants=grants)
    assert (reasons(refused), bool(refused.change)) == (REFUSED, False)
    assert "pay.in collides with" in refused.problems[0][1].message
    assert not plan([tenant(), *others], queue(), grants=grants).problems


def test_a_wider_grant_or_a_strangers_claim_is_no_collision():
    stranger = tenant("theirs", "stranger", queue="pay_in")
    assert plan([tenant(), stranger], grants=[grant("ops", "*"), grant("pay", "pay_*")]).change.create


def test_no_policy_takes_the_place_of_an_internal_topic():
    read = read_policy(manifest(queue="._consumer.offsets"), context(), access_of(manifest(), (), None))
    assert "collides with Kafka's own topic __consumer_offsets" in read.obstacle.message


def test_a_tiered_topic_waits_until_every_node_has_tiered_storage():
    tiered = {"remote.storage.enable": True}
    named, pattern = tenant("in", "shop", config=tiered), tenant("in", "shop", match="*", config=tiered)
    for refused in (plan([named]), plan([pattern], Queue(1, (3,), {}))):
        assert (reasons(refused), bool(refused.change)) == ({"in": Reason.INVALID_CONFIG}, False)
    assert plan([named], inherited=USUAL | {"remote.log.storage.system.enable": True}).change.create


@pytest.mark.parametrize("found", [None, queue()])
def test_a_tenants_key_cannot_shut_the_owners_pattern_out_of_its_queue(found):
    limits = manifest("limits", match="*", config={"max.compaction.lag.ms": "7d", "retention.bytes": "1Gi"})
    planned = plan([limits, tenant(config={"min.compaction.lag.ms": "30d"})], found)
    assert reasons(planned)["in"] == Reason.NOT_PERMITTED
    assert reasons(planned).get("limits") != Reason.INVALID_CONFIG
