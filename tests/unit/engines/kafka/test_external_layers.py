"""Kafka's dynamic layers on a cluster where others have set values too."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brokerconfig.engines.kafka.live import plan_live
from brokerconfig.engines.live import ALL_BROKERS, LiveGoal
from tests.unit.engines.kafka.test_live import CATALOG, CODEC, NODES, THREADS, Nodes


class ExternalNodes(Nodes):
    displaced = {}

    def plan(self, *wanted, common=None):
        reports = {node: replace(self.report(node), marker=None) for node in NODES}
        by_node = {node: self._layer(value) for node, value in zip(NODES, wanted, strict=True)}
        goal = LiveGoal(CATALOG, by_node, self._layer(common), reports, frozenset(self.owned))
        planned = plan_live(replace(goal, displaced=self.displaced, is_external=True))
        self.displaced = planned.displaced
        return planned

    def layers(self):
        return {scope: value for scope, value in self.stored.items() if value is not None}


@pytest.mark.parametrize(
    "layers",
    [
        {"files": ["zstd"] * 3},
        {"default": "zstd"},
        {"pins": dict.fromkeys(NODES, "zstd")},
        {"default": "zstd", "pins": {"a": "zstd"}},
    ],
)
def test_a_value_that_runs_is_not_written_whichever_layer_has_it(layers):
    assert ExternalNodes(CODEC, **layers).settle("zstd", "zstd", "zstd", common="zstd") == []


def test_the_layers_of_others_come_back_and_are_theirs_again():
    nodes = ExternalNodes(THREADS, default=16, pins={"b": 4})
    nodes.settle(64, 64, 64, common=64)
    assert set(nodes.running.values()) == {64}

    nodes.settle(None, None, None)

    assert (nodes.layers(), nodes.owned, nodes.displaced) == ({ALL_BROKERS: 16, "b": 4}, set(), {})
    assert nodes.settle(None, None, None) == []


CODECS = st.sampled_from([None, "gzip", "lz4"])
OURS = st.sampled_from([None, "zstd", "snappy"])


@settings(max_examples=100)
@given(
    st.tuples(CODECS, CODECS, CODECS), CODECS, CODECS, st.lists(st.tuples(OURS, OURS, OURS, OURS), max_size=3)
)
def test_after_any_edits_each_broker_runs_again_what_it_ran_before(files, default, pin, edits):
    nodes = ExternalNodes(CODEC, files, default, {"b": pin})
    before = dict(nodes.running)
    for common, *own in [*edits, (None,) * 4]:
        wanted = [value or common for value in own]
        nodes.settle(*wanted, common=common)
        assert nodes.running == {
            node: value or before[node] for node, value in zip(NODES, wanted, strict=True)
        }
