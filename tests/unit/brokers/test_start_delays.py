from dataclasses import replace

import pytest

from tests.unit.brokers.passes import NAMES, Passes
from tests.unit.specs import cluster


def booted(*lookup_ttls):
    passes = Passes(cluster()).boot()
    for name, ttl in zip(NAMES, lookup_ttls, strict=True):
        passes.reports[name] = replace(passes.reports[name], lookup_ttl=ttl)
    return passes


@pytest.mark.parametrize(
    ("dns_ttl", "lookup_ttls", "delays"),
    [
        (30, (1, 1, 1), "orders-0 29\norders-1 29\norders-2 29\n"),
        (None, (1, 1, 1), "orders-0 29\norders-1 29\norders-2 29\n"),
        (30, (1, 1, 30), "orders-0 58\norders-1 58\norders-2 29\n"),
        (30, (1, 1, 600), "orders-0 88\norders-1 88\norders-2 29\n"),
        (5, (1, 1, None), "orders-0 4\norders-1 4\n"),
        (1, (1, 1, 1), None),
        (30, (1, None, None), None),
    ],
)
def test_a_pod_waits_out_the_dns_cache_and_then_those_of_its_peers(dns_ttl, lookup_ttls, delays):
    passes = booted(*lookup_ttls)
    planned = passes.run(dns_ttl=dns_ttl)
    assert passes.files.get("start-delays") == delays
    assert (planned.pending_restarts, planned.actions.file_hashes) == (frozenset(), {})


def test_the_delays_stay_while_dns_and_a_peer_are_silent():
    passes = booted(1, 1, 30)
    passes.run(dns_ttl=5)
    before = passes.files
    del passes.reports["orders-2"]
    passes.run()
    assert passes.files == before
