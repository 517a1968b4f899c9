"""Each engine's keys over all its versions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from brokerconfig.catalog.keys import Catalog, Key
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.registry import engine_names, find_engine


@dataclass(frozen=True)
class Known:
    key: Key
    """As the newest version that has it defines it."""
    versions: str = ""
    """A sentence, unless all have it."""

    @property
    def meaning(self) -> str:
        key = self.key
        meaning = key.meaning or (f"Another spelling of {key.head}." if key.head else "")
        return " ".join(filter(None, (meaning, self.versions)))


def engines() -> Iterator[Engine]:
    return filter(None, map(find_engine, engine_names()))


def broker_keys(engine: Engine) -> list[Known]:
    return _over_versions(engine, engine.catalog)


def queue_keys(engine: Engine) -> list[Known]:
    return _over_versions(engine, engine.queues.catalog)


def group_keys(engine: Engine) -> list[Known]:
    return _over_versions(engine, engine.users.group_catalog) if engine.users else []


def quota_keys(engine: Engine, of: Sequence[str] = ("user", "ip")) -> list[Known]:
    clients = (QuotaEntity(((kind, None),)) for kind in of)
    keys = {key.name: key for client in clients for key in engine.quota_catalog(client)}
    return [Known(keys[name]) for name in sorted(keys)]


def _over_versions(engine: Engine, catalog: Callable[[str], Catalog]) -> list[Known]:
    having: dict[str, dict[str, Key]] = {}
    for version in engine.versions:
        for key in catalog(version):
            having.setdefault(key.name, {})[version] = key
    found = []
    for name in sorted(having, key=str.lower):
        versions = list(having[name])
        first, last = versions[0], versions[-1]
        since = [f"Since {first}."] if first != engine.versions[0] else []
        until = [f"Until {last}."] if last != engine.versions[-1] else []
        found.append(Known(having[name][last], " ".join([*since, *until])))
    return found
