from dataclasses import replace

import pytest

from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import HealthState
from brokerconfig.engines.rocketmq.safety import (
    Acknowledging,
    RocketMQClusterState,
    Stopwatches,
    SurveyedBroker,
    SyncState,
    judge,
    stranded,
)

BROKERS = ("a-0", "a-1", "b-0", "b-1")
DRAINED = {"brokerPermission": 4}


def node(name, role="broker"):
    return Node(name, "shop", name[0], int(name[-1]), int(name[-1]), (role,), f"{name}.x", name[0])


NODES = [node("n-0", "nameserver"), *map(node, BROKERS)]


def state(cluster=None, **changes):
    """Two healthy groups that share a topic. `a0={...}` changes a broker, and None takes it away."""
    brokers = {}
    for name in BROKERS:
        master = name.endswith("0")
        healthy = SurveyedBroker(
            name,
            master,
            True,
            name_servers=frozenset({"n-0"}),
            topics={"pay": True},
            quiet_for=9,
            open_for=99,
        )
        if (change := changes.get(name.replace("-", ""), {})) is not None:
            brokers[name] = replace(healthy, **change)
    return replace(RocketMQClusterState(brokers, {"n-0": frozenset(BROKERS)}), **(cluster or {}))


def member(name, cluster=None, nodes=NODES, **changes):
    return judge(nodes, state(cluster, **changes)).members[name]


def test_name_servers_go_first_then_slaves_then_masters():
    members = judge(NODES, state()).members

    assert sorted(members, key=lambda name: members[name].rank) == ["n-0", "a-1", "b-1", "a-0", "b-0"]
    assert {(member.state, member.obstacle) for member in members.values()} == {(HealthState.SERVING, None)}


def test_a_master_is_drained_and_waits_until_sends_have_stopped():
    assert member("a-0").handover.held == {"a-0": DRAINED}
    assert member("a-0").handover.awaited == ""
    assert member("a-0", a0={"quiet_for": 1}).handover.awaited == "a-0 still takes sends"


def test_a_slave_drains_its_master_only_if_sends_wait_for_it():
    assert member("a-1").handover is None
    assert member("a-1", a0={"acknowledging": Acknowledging(2)}).handover.held == {"a-0": DRAINED}


@pytest.mark.parametrize(
    ("other", "said", "permanent"),
    [
        ({"topics": {}}, "only its group takes sends to pay", True),
        ({"topics": {"pay": False}}, "only its group takes sends to pay", True),
        ({"writable": False, "open_for": 0}, "no other group of pay has write permission", False),
        ({"open_for": 5}, "clients may not know yet that b-0 takes sends", False),
    ],
)
def test_a_master_stays_while_no_other_group_takes_its_sends(other, said, permanent):
    obstacle = member("a-0", b0=other).obstacle

    assert (obstacle.message, obstacle.permanent) == (said, permanent)


def test_a_topic_that_takes_no_sends_here_holds_up_nobody():
    assert member("a-0", a0={"topics": {"archive": False}}).obstacle is None


def test_an_obstacle_that_passes_is_not_hidden_by_one_that_may_be_waived():
    obstacle = member("a-0", a0={"topics": {"pay": True, "own": True}}, b0={"open_for": 5}).obstacle

    assert not obstacle.permanent


def test_the_only_group_is_not_drained():
    alone = member("a-0", nodes=NODES[:3], b0=None, b1=None)

    assert (alone.obstacle.permanent, alone.handover) == (True, None)


@pytest.mark.parametrize(
    ("name", "cluster", "changes", "health_state"),
    [
        ("a-1", {}, {"a0": {"offset": 50}}, HealthState.CATCHING_UP),
        ("a-1", {}, {"a1": {"connected": False}}, HealthState.DOWN),
        ("a-1", {}, {"a0": None, "a1": {"connected": False}}, HealthState.SERVING),
        ("a-0", {}, {"a0": {"writable": False}, "a1": {"connected": False}}, HealthState.DOWN),
        ("a-0", {"registered": {"n-0": frozenset()}}, {}, HealthState.DOWN),
        ("n-0", {"registered": {"n-0": frozenset()}}, {}, HealthState.CATCHING_UP),
        ("a-0", {"registered": {}}, {}, HealthState.CATCHING_UP),
        ("n-0", {"registered": {}}, {}, HealthState.DOWN),
    ],
)
def test_who_is_serving(name, cluster, changes, health_state):
    assert member(name, cluster, **changes).state is health_state


def test_in_controller_mode_a_master_hands_over_and_is_drained_only_if_a_slave_may_lack_messages():
    led = {"sync_states": {"a": SyncState({"a-0": 1, "a-1": 2})}}

    safe = member("a-0", led, a0={"acknowledging": Acknowledging(1, all_in_sync=True)})
    lossy = member("a-0", led)

    assert (safe.obstacle, safe.handover.asks, safe.handover.held) == (None, True, {})
    assert (lossy.handover.asks, lossy.handover.held) == (True, {"a-0": DRAINED, "a-1": DRAINED})


def test_a_master_hands_over_only_once_clients_know_that_another_group_has_reopened():
    led = {"sync_states": {"a": SyncState({"a-0": 1, "a-1": 2})}}
    waiting = {"acknowledging": Acknowledging(1, all_in_sync=True)}

    early = member("a-0", led, a0=waiting, b0={"open_for": 5})

    assert early.obstacle.message == "clients may not know yet that b-0 takes sends"
    assert member("a-0", led, a0=waiting).obstacle is None


def test_a_slave_in_the_sync_state_set_drains_its_group():
    led = {"sync_states": {"a": SyncState({"a-0": 1, "a-1": 2})}}
    waiting = {"acknowledging": Acknowledging(1, all_in_sync=True)}

    assert member("a-1", led, a0=waiting).handover.held == {"a-0": DRAINED, "a-1": DRAINED}


@pytest.mark.parametrize("name", ["a-0", "a-1"])
def test_in_controller_mode_the_only_group_of_a_topic_would_interrupt_its_sends(name):
    led = {"sync_states": {"a": SyncState({"a-0": 1, "a-1": 2})}}
    waiting = {"acknowledging": Acknowledging(1, all_in_sync=True)}

    alone = member(name, led, nodes=NODES[:3], a0=waiting, b0=None, b1=None)
    unshared = member(name, led, a0=waiting, b0={"topics": {}})

    assert (alone.obstacle.permanent, alone.obstacle.remedy) == (True, "add another group")
    assert unshared.obstacle.permanent
    # For whenUnsafe: Proceed, a master still hands over.
    assert bool(alone.handover and alone.handover.asks) == (name == "a-0")


@pytest.mark.parametrize(
    ("failing", "said"),
    [
        ({"is_full": True}, "b-0 has a disk that is fuller than its diskSpaceWarningLevelRatio"),
        ({"acknowledging": Acknowledging(3)}, "b-0 waits for 3 copies in a group of 2"),
    ],
)
def test_a_group_that_fails_its_sends_stands_in_for_no_other_and_can_itself_be_fixed(failing, said):
    assert said in member("a-0", b0=failing).obstacle.message
    assert member("b-0", b0=failing).obstacle is None
    assert member("a-0", a0=failing, b0=failing).obstacle is None


def test_a_master_with_no_slave_in_sync_cannot_hand_over():
    led = {"sync_states": {"a": SyncState({"a-0": 1}, frozenset({"a-1"}))}}

    assert not member("a-0", led).handover.asks
    assert member("a-1", led).state is HealthState.CATCHING_UP


@pytest.mark.parametrize(
    ("size", "present", "permanent"), [(1, 1, None), (2, 2, True), (3, 3, None), (3, 2, False)]
)
def test_a_controller_goes_only_if_its_quorum_can_spare_it(size, present, permanent):
    quorum = [node(f"c-{index}", "controller") for index in range(size)]
    cluster = {"controllers": frozenset(other.name for other in quorum[:present])}

    obstacle = member("c-0", cluster, nodes=[*NODES, *quorum]).obstacle

    assert (obstacle and obstacle.permanent) is permanent


def test_a_drain_starts_the_count_of_quiet_anew_and_its_end_that_of_being_open():
    watches = Stopwatches()
    looks = [
        (0, {}),
        (40, {}),
        (41, {"writable": False}),
        (45, {"writable": False}),
        (50, {}),
        (60, {"offset": 1}),
    ]

    seen = [watches.read(state(a0=change), now).brokers["a-0"] for now, change in looks]

    assert [(broker.quiet_for, broker.open_for) for broker in seen] == [
        (0, 0),
        (40, 40),
        (0, 0),
        (4, 0),
        (0, 0),
        (0, 10),
    ]


def test_a_master_whose_slaves_may_lack_messages_hands_over_only_to_one_that_has_them_all():
    led = {"sync_states": {"a": SyncState({"a-0": 1, "a-1": 2})}}

    handover = member("a-0", led, a0={"offset": 9000}, a1={"offset": 10}).handover

    assert (handover.awaited, handover.patience) == ("no slave has all its messages yet", None)


def test_a_slave_is_idle_only_while_it_is_behind_and_its_log_stands_still():
    assert member("a-1", a0={"offset": 50}, a1={"quiet_for": 700}).idle_for.total_seconds() == 700
    assert not member("a-1", a1={"quiet_for": 700}).idle_for


@pytest.mark.parametrize(
    ("leaving", "changes", "expected"),
    [
        (["a-1"], {}, {"a-1": ""}),
        (["a-1"], {"a1": None}, {"a-1": ""}),
        (
            ["a-1"],
            {"a0": {"acknowledging": Acknowledging(2)}},
            {"a-1": "holds one of the 2 copies that a send needs"},
        ),
        (["a-0", "a-1"], {"a0": {"acknowledging": Acknowledging(2)}}, {"a-1": ""}),
        (["a-1"], {"a0": None}, {}),
        (["a-1"], {"a0": {"is_master": False}, "a1": {"is_master": True}}, {}),
    ],
)
def test_only_a_slave_of_a_known_master_can_be_removed_without_a_drain(leaving, changes, expected):
    assert stranded(list(map(node, leaving)), NODES, state(**changes)) == expected


def test_the_masters_and_the_leading_controller_are_named():
    controllers = ["c-0", "c-1", "c-2"]
    nodes = [*NODES, *(node(name, "controller") for name in controllers)]
    health = judge(nodes, state({"leader": "c-1", "controllers": frozenset(controllers)}, b0=None))

    assert (health.leader, health.voters, health.masters) == ("c-1", controllers, {"a-0"})
    assert health.partitions_under_min_isr is None
