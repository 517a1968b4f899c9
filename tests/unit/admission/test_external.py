import pytest

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.context import Siblings
from brokerconfig.admission.overrides import judge_override
from brokerconfig.admission.policies import PolicySiblings, judge_policy
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.engines.registry import find_engine
from brokerconfig.platforms.external.topology import ExternalBrokers
from tests.unit.admission.test_clusters import running
from tests.unit.brokers.test_external import run, seen
from tests.unit.specs import MAIN, NOW, cluster, external, override, siblings_of

SECRET = {"secretKeyRef": {"name": "tls", "key": "password"}}


def said(judgement):
    return list(map(str, judgement.faults)), list(map(str, judgement.warnings))


def judge(new, old=None, **siblings):
    return said(judge_cluster(new, old, Siblings(NOW, ExternalBrokers(), **siblings)))


def attached():
    return run(external(), seen()).actions.ledger


def test_no_running_value_is_guessed_before_the_first_contact():
    assert judge(external({"num.io.threads": 16}), external()) == ([], [])


def test_a_new_pattern_is_not_said_to_cut_a_retention_that_is_unknown():
    spec = {"clusterRef": {"name": "orders"}, "match": "pay.*", "retention": {"maxAge": "30d"}}
    siblings = Siblings(NOW, ExternalBrokers(), external())
    _, warnings = said(
        judge_policy(PolicyManifest("shop", "pay", spec), None, siblings, PolicySiblings([], None))
    )
    assert "retention.ms (what the brokers have) -> 30d, if that keeps less" in "\n".join(warnings)


def test_a_minimal_cluster_passes_without_a_word():
    assert judge(external()) == ([], [])


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        ({"pools": [MAIN]}, "spec.pools: does not go with spec.external"),
        ({"admin": {"port": 9093}}, "spec.admin.port: does not go with spec.external"),
        ({"reloadOn": ["tls"]}, "spec.reloadOn: does not go with spec.external"),
        ({"rollout": {"by": "Rack"}}, "spec.rollout.by: does not go with spec.external"),
        ({"external": {"bootstrap": ["a:1", "kafka"]}}, "spec.external.bootstrap[1]: 'kafka' has no port"),
        ({"external": None}, "spec.pools: is missing"),
        (
            {"config": {"ssl.key.password": SECRET}},
            "spec.config.ssl.key.password: a secretKeyRef cannot reach",
        ),
        ({"config": {"num.io.thread": 4}}, "did you mean num.io.threads?"),
        ({"engine": "fluxmq", "version": find_engine("fluxmq").versions[-1]}, "cannot be attached to"),
    ],
)
def test_what_an_external_cluster_cannot_honour_is_refused(spec, fault):
    (found,), _ = judge(external(**spec))
    assert fault in found


def test_a_rule_between_keys_counts_only_if_all_of_them_are_declared():
    wait, lag = {"replica.fetch.wait.max.ms": 40_000}, {"replica.lag.time.max.ms": 30_000}
    assert judge_cluster(cluster(wait), None, siblings_of()).faults
    assert judge(external(wait))[0] == []
    assert "must not exceed" in judge(external(wait | lag))[0][0]


def test_a_version_before_our_catalogs_is_checked_as_the_oldest():
    faults, (warning,) = judge(external(version="3.6.0"))
    assert (faults, "older than our catalogs" in warning) == ([], True)


def test_an_edit_names_live_keys_and_restarts_nobody():
    _, warnings = judge(external({"num.partitions": 3, "num.io.threads": 16}), external(), ledger=attached())
    assert "not applied, since it takes a restart: num.partitions 1 -> 3 (3 brokers)" in warnings
    assert "live: num.io.threads 8 -> 16 (3 brokers)" in warnings
    assert [warning for warning in warnings if warning.startswith("restart")] == []


@pytest.mark.parametrize(
    ("target", "warning"),
    [
        ({"brokers": [1]}, "live: num.io.threads 8 -> 16 (1 broker)"),
        ({"pools": ["main"]}, "has no pools; use `brokers`"),
    ],
)
def test_an_override_takes_broker_ids(target, warning):
    siblings = Siblings(NOW, ExternalBrokers(), external(), ledger=attached())
    faults, warnings = said(judge_override(override("one", {"num.io.threads": 16}, target), siblings))
    assert (faults, warning in "\n".join(warnings)) == ([], True)


def test_a_move_from_pools_is_admitted_with_what_it_means():
    faults, (warning,) = judge(external(), cluster(), ledger=running(cluster()))
    assert (faults, "no longer restarted" in warning) == ([], True)
