"""The revision: a hash of all that takes a restart, and of nothing else.

Defaults and the number of pods are left out, so that neither writing a default down nor scaling a pool
voids an approval or gives a failed revision another try.
"""

from collections.abc import Iterable, Mapping

from brokerconfig.catalog.keys import Catalog
from brokerconfig.planning.layers import Level
from brokerconfig.planning.ledger import digest
from brokerconfig.planning.merging import Wanted


def revision_of(
    catalog: Catalog, brokers: Iterable[Wanted], templates: Mapping[str, str], restart_token: str
) -> str:
    settings = set()
    for wanted in brokers:
        for key, value in wanted.declared(wanted.at_start).items():
            for_one = wanted.sources[key].level is Level.BROKER_OVERRIDE
            if value != wanted.defaults.get(key, catalog.effective(key, {})):
                settings.add((wanted.node.name if for_one else wanted.node.pool, key, digest(value)))
            elif for_one:
                settings.add((wanted.node.name, key, "default"))
    return digest([sorted(settings), templates, restart_token])
