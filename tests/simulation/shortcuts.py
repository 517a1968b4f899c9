"""Remembers the results of the planner's dearest pure functions, which most passes repeat exactly."""

import contextlib
import dataclasses
import functools
from unittest import mock

from brokerconfig.brokers import reconciler
from brokerconfig.config import merging
from brokerconfig.engines import properties
from brokerconfig.engines.kafka.config import addresses, rules
from brokerconfig.state import store

_MOST_RESULTS = 2000


def _remembering(function, key_of):
    results = {}

    @functools.wraps(function)
    def remembered(*arguments):
        key = key_of(*arguments)
        if key not in results:
            if len(results) > _MOST_RESULTS:
                results.clear()
            results[key] = function(*arguments)
        return results[key]

    return remembered


def _merge_key(cluster, bootstrap, node, layers):
    return cluster.catalog, node, repr((bootstrap, layers))


_read_spec = _remembering(reconciler.read_cluster, lambda manifest: (manifest.name, repr(manifest.spec)))
_REPLACEMENTS = (
    (
        rules,
        "check_broker",
        _remembering(rules.check_broker, lambda catalog, values: (catalog, repr(values))),
    ),
    (addresses, "listeners", _remembering(addresses.listeners, lambda values: values.get("listeners"))),
    (store, "decode", _remembering(store.decode, bytes)),
    (properties, "render", _remembering(properties.render, repr)),
    (merging, "merge", _remembering(merging.merge, _merge_key)),
    (
        reconciler,
        "read_cluster",
        lambda manifest: dataclasses.replace(_read_spec(manifest), manifest=manifest),
    ),
)


@contextlib.contextmanager
def taken():
    with contextlib.ExitStack() as stack:
        for module, name, replacement in _REPLACEMENTS:
            stack.enter_context(mock.patch.object(module, name, replacement))
        yield
