import pytest

from brokerconfig.api.base import Manifest
from brokerconfig.config.clusters import read_cluster
from brokerconfig.config.features import image_too_old, unmet_needs
from brokerconfig.engines.kafka.features import ELIGIBLE_LEADERS, FEATURES
from brokerconfig.engines.observations import Report


def cluster(features, version="4.3", engine="kafka"):
    spec = {"engine": engine, "version": version, "pools": [{"name": "main", "statefulSet": "orders"}]}
    return read_cluster(Manifest("shop", "orders", spec | {"features": features}))


@pytest.mark.parametrize(
    ("written", "level"),
    [("4.3", 30), ("4.3.1", 30), ("4.0", 25), ("4.0-IV1", 23), (27, 27), ("27", 27), (" 3.9 ", 21)],
)
def test_a_level_is_a_release_a_name_or_a_number(written, level):
    found = cluster({"metadata.version": written})
    assert (found.features, found.faults) == ({"metadata.version": level}, [])


@pytest.mark.parametrize(
    ("feature", "written", "fault"),
    [
        ("metadata.verison", "4.3", "is not a feature; did you mean metadata.version?"),
        # YAML's 4.0, without quotes.
        ("metadata.version", 4, "'4' is not a known level; give a release in quotes, up to \"4.4\""),
        ("metadata.version", "4.3-IV7", "'4.3-IV7' is not a known level"),
        ("metadata.version", "latest", "'latest' is not a known level"),
        ("metadata.version", "4.4", "4.4-IV2 needs Kafka 4.4, but spec.version is 4.3; upgrade the brokers"),
        ("kraft.version", 2, "'2' is not a known level; use one of 0, 1"),
        ("kraft.version", -1, "'-1' is not a known level"),
        ("share.version", "4.3", "'4.3' is not a known level; use one of 0, 1, 2"),
    ],
)
def test_an_unknown_feature_or_level_is_refused(feature, written, fault):
    (found,) = cluster({feature: written}).faults
    assert str(found).startswith(f"spec.features[{feature}]: {fault}")


def test_a_release_newer_than_the_catalogs_takes_numbers():
    wanted = {"metadata.version": 99, "later.version": 1}
    assert cluster(wanted, "9.0").features == wanted
    assert "give its number" in str(cluster({"metadata.version": "9.0"}, "9.0").faults[0])
    assert cluster({"a b\nfirst x": 1}, "9.0").faults
    assert "no way back" in FEATURES.irreversible("metadata.version", 30, 99)


@pytest.mark.parametrize(("engine", "version"), [("rocketmq", "5.5"), ("fluxmq", "0.52")])
def test_an_engine_without_levels_refuses_the_field(engine, version):
    faults = map(str, cluster({"metadata.version": 1}, version, engine).faults)
    assert f"spec.features: {engine} has no feature levels; remove it" in faults


@pytest.mark.parametrize(
    ("feature", "old", "new", "is_final"),
    [
        ("metadata.version", 21, 25, True),
        ("metadata.version", 25, 29, False),
        ("metadata.version", 29, 30, True),
        ("kraft.version", 0, 1, True),
        ("share.version", 0, 1, False),
    ],
)
def test_which_steps_cannot_be_undone(feature, old, new, is_final):
    assert bool(FEATURES.irreversible(feature, old, new)) == is_final


def test_a_level_may_need_another_or_a_later_release():
    eligible, old = "eligible.leader.replicas.version", {"metadata.version": 21}

    def why(feature, version="4.3", **others):
        return unmet_needs(FEATURES, cluster({feature: 1, **others}, version).spec, feature, 1, old)

    assert why(eligible).startswith("needs metadata.version 4.0-IV1 or higher")
    assert why(eligible, **{"metadata.version": "4.0"}) == ""
    assert "only on Kafka 4.1 or later" in why("kraft.version", "4.0")
    assert why("kraft.version", "4.1") == ""


@pytest.mark.parametrize(
    ("image", "is_too_old"),
    [
        ("apache/kafka:4.2.2", True),
        ("mirror.example:5000/hub/apache/kafka-native:4.0.0@sha256:abc", True),
        ("bitnamilegacy/kafka:4.0.0-debian-12-r10", True),
        ("confluentinc/cp-kafka:8.2.0", True),
        ("quay.io/strimzi/kafka:0.47.0-kafka-4.0.0", True),
        ("apache/kafka:4.3.0", False),
        ("apache/kafka:4.10.0", False),
        ("confluentinc/cp-kafka:8.3.1", False),
        ("apache/kafka:latest", False),
        ("apache/kafka@sha256:abc", False),
        ("example.com/platform/kafka:1.2.3", False),
    ],
)
def test_an_image_is_judged_only_by_a_name_that_tells_its_release(image, is_too_old):
    assert bool(image_too_old(FEATURES, image, {"metadata.version": 30})) == is_too_old


def test_eligible_leaders_need_the_brokers_to_agree_on_the_min_isr():
    def why(*nodes):
        values = ({"process.roles": (role,), "min.insync.replicas": minimum} for role, minimum in nodes)
        return FEATURES.objection(ELIGIBLE_LEADERS, [Report("id", None, own, {}) for own in values])

    assert why(("broker", 2), ("broker", 2), ("controller", 1)) == ""
    assert why(("broker", 2), ("broker", 1)).endswith("set that in spec.config first")
