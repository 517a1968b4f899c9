from brokerconfig.engines.fluxmq.safety import NodeState, judge
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import HealthState, Report
from tests.unit.engines.fluxmq.specs import RAFT


def health(*memberships, leader=0, started=None, stale=(), unheard=None):
    nodes = [Node(f"n{n}", "shop", "main", n, n, ("broker",), "") for n in range(len(memberships))]
    report = Report("id", "marker", {}, started or {})
    states = {
        node.name: NodeState(report, len(nodes), node.id == leader, in_quorum, unheard=node.id == unheard)
        for node, in_quorum in zip(nodes, memberships, strict=True)
    }
    return judge(nodes, states, stale)


def test_any_of_three_may_go_and_the_leader_goes_last():
    members = health(True, True, True, leader=1).members.values()
    assert [(member.obstacle, member.rank) for member in members] == [(None, 0), (None, 1), (None, 0)]


def test_a_node_that_answers_without_a_quorum_does_not_count():
    members = health(True, True, False).members
    assert members["n2"].state is HealthState.DOWN
    assert not members["n0"].obstacle.permanent


def test_old_news_of_the_quorum_holds_every_restart():
    assert all(member.obstacle for member in health(True, True, True, stale=["n1"]).members.values())


def test_two_nodes_raft_and_a_store_in_memory_are_unsafe_for_good():
    in_memory = health(True, True, True, started={"storage.type": "memory"})
    for found in (health(True, True), health(True, True, True, started=RAFT), in_memory):
        assert all(member.obstacle.permanent for member in found.members.values())


def test_without_our_script_a_leader_is_the_evidence_of_a_quorum():
    assert health(None, None, None).members["n2"].state is HealthState.SERVING
    assert health(None, None, None, leader=None).problem == "etcd has no quorum"


def test_a_node_whose_file_does_not_load_holds_the_restarts_of_the_others():
    members = health(True, None, True, unheard=1).members.values()
    assert [member.obstacle is not None for member in members] == [True, False, True]


def test_a_node_that_is_cut_off_is_not_named_as_the_leader():
    assert health(True, True, True, leader=1).leader == "n1"
    assert health(True, False, True, leader=1).leader == ""
