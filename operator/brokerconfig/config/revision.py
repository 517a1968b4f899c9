"""The revision: a hash of all that takes a restart, and of nothing else.

Defaults and the number of pods are left out, so that neither writing a default down nor scaling a pool
voids an approval or gives a failed revision another try.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from brokerconfig.catalog.keys import Catalog
from brokerconfig.config.layers import Level, is_sensitive
from brokerconfig.config.merging import Wanted
from brokerconfig.state.ledger import digest

_DEFAULT = "default"


def revision_of(
    catalog: Catalog, brokers: Iterable[Wanted], templates: Mapping[str, str], restart_token: str
) -> str:
    pools: dict[str, list[Wanted]] = {}
    for wanted in brokers:
        pools.setdefault(wanted.node.pool, []).append(wanted)
    settings = [
        setting
        for pool in pools.values()
        for key in {key for wanted in pool for key in wanted.declared(wanted.at_start)}
        for setting in _settings(catalog, pool, key)
    ]
    # A live secret may still need a restart, as on a controller. That restart needs approval too.
    settings += {
        (name, key, digest(value))
        for name, pool in pools.items()
        for wanted in pool
        for key, value in wanted.live.items()
        if is_sensitive(catalog, key)
    }
    return digest([sorted(settings), templates, restart_token])


def _settings(catalog: Catalog, pool: Sequence[Wanted], key: str) -> Iterator[tuple[str, str, str]]:
    """The pool's value, and each broker's value that differs. Which layer sets a value does not matter."""
    values = {wanted.node.name: _value(catalog, wanted, key) for wanted in pool}
    sources = ((wanted, wanted.sources.get(key)) for wanted in pool)
    plain = (wanted for wanted, layer in sources if layer is None or layer.level < Level.BROKER_OVERRIDE)
    usual = values[next(plain, pool[0]).node.name]
    if usual != _DEFAULT:
        yield pool[0].node.pool, key, usual
    yield from ((name, key, value) for name, value in values.items() if value != usual)


def _value(catalog: Catalog, wanted: Wanted, key: str) -> str:
    default = wanted.defaults.get(key, catalog.effective(key, {}))
    value = wanted.at_start.get(key, default)
    return _DEFAULT if value == default else digest(value)
