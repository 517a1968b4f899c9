import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brokerconfig.engines.kafka.config.catalogs import broker_catalog
from brokerconfig.engines.kafka.live import plan_layers
from brokerconfig.engines.live import ALL_BROKERS, ConfigChange, LiveGoal
from brokerconfig.engines.observations import Report

CATALOG = broker_catalog("4.3")
NODES = ("a", "b", "c")
CODEC, THREADS, MIN_ISR = "compression.type", "num.io.threads", "min.insync.replicas"


class Nodes:
    """Three nodes and one key, whose layers change as Kafka's do."""

    def __init__(self, key, files=(None,) * 3, default=None, pins=(), owned=()):
        self.key, self.files = key, dict(zip(NODES, files, strict=True))
        self.stored = {ALL_BROKERS: default, **dict(pins)}
        self.owned = {(scope, key) for scope in owned}
        self.running = {node: self._layered(node) for node in NODES}
        self.seen = {node: {value} for node, value in self.running.items()}

    def plan(self, *wanted, common=None, silent=(), **more):
        reports = {node: self.report(node) for node in NODES if node not in silent}
        by_node = {node: self._layer(value) for node, value in zip(NODES, wanted, strict=True)}
        return plan_layers(
            LiveGoal(CATALOG, by_node, self._layer(common), reports, frozenset(self.owned), **more)
        )

    def settle(self, *wanted, **more):
        """Returns the scope and value of each write."""
        writes = []
        for _ in range(20):
            plan = self.plan(*wanted, **more)
            self.owned = plan.owned
            if not plan.config_changes:
                assert not plan.pending
                return writes
            for change in plan.config_changes:
                writes.append((change.scope, change.value))
                self._write(change.scope, change.value)
        raise AssertionError(f"it never settles: {writes}")

    def _write(self, scope, value):
        self.stored[scope] = value
        for node in NODES:
            old, new = self.running[node], self._layered(node)
            assert self.key != THREADS or old // 2 <= new <= old * 2
            self.running[node] = new
            self.seen[node].add(new)

    def _layered(self, node):
        layers = (
            self.stored.get(node),
            self.stored[ALL_BROKERS],
            self.files[node],
            CATALOG.find(self.key).default,
        )
        return next(value for value in layers if value is not None)

    def _layer(self, value):
        return {} if value is None else {self.key: value}

    def report(self, node):
        running, file = self._layer(self.running[node]), self._layer(self.files[node])
        own, shared = self._layer(self.stored.get(node)), self._layer(self.stored[ALL_BROKERS])
        return Report("id", "marker", running, file, dynamic=own, dynamic_defaults=shared)


def test_a_value_for_all_is_one_write_and_none_if_the_files_have_it():
    assert Nodes(CODEC).settle("zstd", "zstd", "zstd") == [(ALL_BROKERS, "zstd")]
    assert Nodes(CODEC, files=["zstd"] * 3).settle("zstd", "zstd", "zstd") == []


def test_a_node_that_differs_is_pinned_before_the_default_moves():
    nodes = Nodes(CODEC)
    assert nodes.settle("zstd", "zstd", "producer", common="zstd") == [
        ("c", "producer"),
        (ALL_BROKERS, "zstd"),
    ]
    assert nodes.seen["c"] == {"producer"}


def test_a_removed_key_is_masked_while_a_process_still_has_it_from_its_file():
    assert Nodes(CODEC, default="zstd", owned=[ALL_BROKERS]).settle(None, None, None) == [(ALL_BROKERS, None)]
    nodes = Nodes(CODEC, files=["zstd", None, None], default="zstd", owned=[ALL_BROKERS])
    assert nodes.settle(None, None, None) == [(ALL_BROKERS, "producer")]


def test_a_removed_key_with_an_empty_default_needs_a_restart():
    key = "max.connections.per.ip.overrides"
    plan = Nodes(key, files=[("10.0.0.7:1",), None, None]).plan(None, None, None)
    assert (plan.needs_restart, plan.config_changes) == ({("a", key)}, [])


def test_what_others_set_is_listed_and_left():
    plan = Nodes(CODEC, pins={"b": "lz4"}).plan(None, None, None)
    assert (plan.unmanaged, plan.config_changes, plan.owned) == ({("b", CODEC)}, [], set())


def test_min_isr_is_never_pinned_or_removed():
    assert Nodes(MIN_ISR, default=2).plan(None, None, None).unmanaged == set()
    assert Nodes(MIN_ISR, default=2).settle(3, 3, 3) == [(ALL_BROKERS, 3)]
    assert Nodes(MIN_ISR, default=3, owned=[ALL_BROKERS]).settle(None, None, None) == [(ALL_BROKERS, 1)]


def test_a_file_holds_the_size_that_is_stored_and_not_the_one_that_is_wanted():
    plan = Nodes(THREADS, default=16, owned=[ALL_BROKERS]).plan(64, 64, 64)
    assert plan.filed == {(node, THREADS): 16 for node in NODES}


def test_a_node_in_the_restart_trap_is_brought_within_a_step_first():
    nodes = Nodes(THREADS, default=32, owned=[ALL_BROKERS])
    nodes.running["b"] = 8
    assert nodes.plan(32, 32, 32).config_changes == [ConfigChange("b", THREADS, 16)]


def test_a_default_that_has_not_reached_every_node_is_pending_on_all():
    nodes = Nodes(CODEC, default="zstd", owned=[ALL_BROKERS])
    reports = {node: nodes.report(node) for node in NODES} | {"c": Nodes(CODEC).report("c")}
    plan = plan_layers(LiveGoal(CATALOG, {node: {CODEC: "zstd"} for node in NODES}, {}, reports))
    assert (plan.config_changes, len(plan.pending)) == ([], 3)


@pytest.mark.parametrize(("owned", "config_changes"), [(["b"], [ConfigChange("b", CODEC, None)]), ([], [])])
def test_only_our_own_pin_is_dropped_from_a_node_that_cannot_start(owned, config_changes):
    nodes = Nodes(CODEC, pins={"b": "lz4"}, owned=owned)
    assert nodes.plan(None, None, None, silent=["b"], failing={"b": {CODEC}}).config_changes == config_changes


def _goals(values):
    value = st.sampled_from([None, *values])
    return st.tuples(
        st.tuples(value, value, value), st.lists(st.tuples(*[value] * 4), min_size=1, max_size=3)
    )


@pytest.mark.parametrize(
    ("key", "values"), [(THREADS, (1, 3, 8, 17, 64)), (CODEC, ("zstd", "lz4", "producer"))]
)
@settings(max_examples=100)
@given(data=st.data())
def test_any_series_of_goals_is_reached_in_legal_steps(key, values, data):
    files, goals = data.draw(_goals(values))
    nodes = Nodes(key, files)
    for common, *overrides in goals:
        wanted = [override or common for override in overrides]
        nodes.settle(*wanted, common=common)
        assert list(nodes.running.values()) == [value or CATALOG.find(key).default for value in wanted]


def test_a_throttle_is_stored_though_the_file_has_it_since_kafka_shows_that_value_and_ignores_it():
    nodes = Nodes("leader.replication.throttled.rate", files=(1000,) * 3)
    assert nodes.settle(1000, 1000, 1000) == [(node, 1000) for node in NODES]
    assert nodes.settle(None, None, None) == [(node, None) for node in NODES]


def test_a_default_that_is_left_alone_is_not_undone_on_the_nodes_that_get_it_last():
    nodes = Nodes(CODEC, default="lz4", owned=[ALL_BROKERS])
    nodes.running |= {"a": "zstd", "c": "zstd"}

    planned = nodes.plan("zstd", "zstd", "zstd", common="zstd", left_alone=frozenset({("b", CODEC)}))

    assert planned.config_changes == []
