"""What `validate` and `plan` say of a namespace's limits."""

import pytest

from tests.unit.cli.calling import call_json, cluster, policy, said, stream

POOLS = [
    {"name": "main", "statefulSet": "orders"},
    {"name": "ns", "statefulSet": "ns", "roles": ["nameserver"]},
]
ENGINES = {
    "kafka": {},
    "fluxmq": {"engine": "fluxmq", "version": "0.52"},
    "rocketmq": {"engine": "rocketmq", "version": "5.5", "pools": POOLS},
}


def limited(engine="kafka", **limits):
    selector = {"matchLabels": {"kubernetes.io/metadata.name": "pay"}}
    access = [{"namespaceSelector": selector, "queues": ["pay*"], "limits": limits}]
    return cluster(queueAccess=access, **ENGINES[engine])


def tenant(name, **spec):
    return policy(name, {"namespace": "pay"}, clusterRef={"name": "orders", "namespace": "default"}, **spec)


def validate(*objects):
    return said(call_json("validate", "-", input=stream(*objects))[1]["faults"])


@pytest.mark.parametrize(
    ("engine", "limits", "words"),
    [
        ("kafka", {"maxAge": "7"}, "limits.maxAge: must be a time with a unit"),
        ("kafka", {"maxBytes": "lots"}, "limits.maxBytes: must be"),
        ("kafka", {"maxBytes": 0}, "for no limit, write unlimited"),
        ("rocketmq", {"maxAge": "7d"}, "limits.maxAge: these brokers have no retention for each queue"),
    ],
)
def test_a_bad_limit_is_refused(engine, limits, words):
    (fault,) = validate(limited(engine, **limits))
    assert fault.startswith("denied")
    assert words in fault


@pytest.mark.parametrize("engine", ENGINES)
def test_only_the_policies_past_the_limit_stall(engine):
    policies = [tenant(f"pay-{name}", partitions=1) for name in "abcd"]
    faults = validate(limited(engine, partitions=2), *policies, policy("own"))
    assert ["pay-c" in faults[0], "pay-d" in faults[1], len(faults)] == [True, True, 2]
    assert "NotPermitted: the namespace would have 3 partitions" in faults[0]


@pytest.mark.parametrize("engine", ["kafka", "fluxmq"])
def test_an_inherited_retention_and_a_pattern_count(engine):
    given = limited(engine, maxAge="2d")
    (fault,) = validate(given, tenant("pay-a"))
    assert "for 7d" in fault
    assert validate(given, tenant("pay-a"), tenant("all", match="pay*", retention={"maxAge": "1d"})) == []
    (fault,) = validate(given, tenant("all", match="pay*", retention={"maxAge": "30d"}))
    assert "for 30d" in fault


def test_a_plan_takes_a_lower_limit_and_a_step_towards_it_but_no_growth(tmp_path):
    def sized(name, size, partitions=2):
        return tenant(name, partitions=partitions, retention={"maxBytes": size})

    def plan(*after):
        return said(call_json("plan", "-", "--against", before, input=stream(*after))[1]["faults"])

    before, lower = tmp_path / "before.yaml", limited(maxBytes="1Gi")
    before.write_text(stream(limited(maxBytes="8Gi"), sized("pay-a", "2Gi"), sized("pay-b", "2Gi")))
    assert plan(lower, sized("pay-a", "1Gi"), sized("pay-b", "2Gi")) == []
    (fault,) = plan(lower, sized("pay-a", "2Gi", 3), sized("pay-b", "2Gi"))
    assert "spec.partitions" in fault
    assert "could keep 10Gi" in fault
