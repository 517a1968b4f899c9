"""The values behind `secretKeyRef`.

Each value is kept under an entry name of its own, and a file refers to it by that name. So a rotation is an
ordinary change of a key's value, and a pod keeps its old secret for as long as it keeps its old file.
"""

import base64
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from brokerconfig.api.problems import Problem
from brokerconfig.api.secrets import Secrets, content, problems
from brokerconfig.api.status import Reason
from brokerconfig.catalog.reading import SecretKey
from brokerconfig.config.layers import Layer
from brokerconfig.engines.interface import Engine
from brokerconfig.state.ledger import BrokerEntry, Ledger, digest

_LONGEST_QUOTE = 400
# A parser quotes the token that it tripped on, so parts of a value are hidden as well as the whole.
_PARTS = (re.compile(r"""[^\s"';=]{4,}"""), re.compile(r"\w{8,}"))


@dataclass(frozen=True, slots=True)
class Shortfall:
    """The sources that cannot be read, each with the reason."""

    unbound: dict[SecretKey, str]
    """The sources that have never been readable."""
    stale: dict[SecretKey, str]

    def holding_up(self, layers: Iterable[Layer]) -> list[Problem]:
        lacking = (self.unbound.get(source) for layer in layers for source in layer.secrets.values())
        return [Problem(Reason.WAITING_FOR_SECRET, why) for why in lacking if why]

    def tolerated(self) -> list[Problem]:
        return [
            Problem(Reason.WAITING_FOR_SECRET, f"{why}; its last value stays in use")
            for why in self.stale.values()
        ]


def take_in(
    ledger: Ledger, layers: Iterable[Layer], secrets: Secrets, delivered: Mapping[str, bytes]
) -> tuple[Ledger, Shortfall]:
    """Binds each source to the entry with its present value. An unreadable source keeps its binding."""
    sources = sorted({source for layer in layers for source in layer.secrets.values()})
    versions = dict(ledger.secret_versions)
    for entry, data in delivered.items():
        versions.setdefault(entry, _text(data))
    entries = {value: entry for entry, value in versions.items()}
    unusable = problems(secrets, sources)
    stale = {source: why for source, why in unusable.items() if str(source) in ledger.bindings}
    bindings = {str(source): ledger.bindings[str(source)] for source in stale}
    for source in sorted(set(sources) - unusable.keys()):
        value = _text(content(secrets, source))
        # The name appears in a ConfigMap, so it must not be a hash of the value.
        entry = entries.setdefault(value, digest([str(source), secrets[source.name].version]))
        versions[entry], bindings[str(source)] = value, entry
    unbound = {source: why for source, why in unusable.items() if source not in stale}
    return replace(ledger, secret_versions=versions, bindings=bindings), Shortfall(unbound, stale)


def bind(layer: Layer, engine: Engine, ledger: Ledger, unbound: Collection[SecretKey]) -> Layer:
    """Admission reads no Secret, so it binds a new source to an entry that does not exist."""
    if not layer.secrets:
        return layer
    values = {key: value for key, value in layer.values.items() if key not in layer.secrets}
    for key, source in layer.secrets.items():
        if source not in unbound:
            values[key] = engine.secret_reference(ledger.bindings.get(str(source)) or digest(str(source)))
    return replace(layer, values=values)


def with_needs(ledger: Ledger, entry: BrokerEntry, also: Iterable[object]) -> BrokerEntry:
    """A broker needs the entries that its files, or `also`, refer to."""
    records = [ledger.records[marker].values for marker in (entry.file, entry.good) if marker]
    mentioned = str([records, entry.live, entry.good_live, entry.good_secrets, *also])
    return replace(entry, secrets=tuple(sorted(name for name in ledger.secret_versions if name in mentioned)))


def without_unneeded(ledger: Ledger) -> Ledger:
    needed = set(ledger.bindings.values()).union(*(entry.secrets for entry in ledger.brokers.values()))
    kept = {name: value for name, value in sorted(ledger.secret_versions.items()) if name in needed}
    return replace(ledger, secret_versions=kept)


def pool_secret(ledger: Ledger, pool: str) -> dict[str, bytes]:
    entries = (name for entry in ledger.brokers.values() if entry.node.pool == pool for name in entry.secrets)
    return {name: base64.b64decode(ledger.secret_versions[name]) for name in entries}


def redact(ledger: Ledger, text: str) -> str:
    """Hides secret values in a broker's message. Truncate the text only after this call."""
    stored = map(base64.b64decode, ledger.secret_versions.values())
    values = [value.decode(errors="replace").strip() for value in stored]
    parts = {part for value in values for pattern in _PARTS for part in pattern.findall(value)}
    for part in sorted(filter(None, {*values, *parts}), key=lambda part: (-len(part), part)):
        text = text.replace(part, "***")
    return text[:_LONGEST_QUOTE]


def _text(value: bytes) -> str:
    return base64.b64encode(value).decode()
