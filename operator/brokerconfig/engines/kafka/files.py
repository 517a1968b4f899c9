"""A node's properties file, and how its keys read when they come back as text."""

from collections.abc import Mapping

from brokerconfig.catalog import reading
from brokerconfig.catalog.keys import Catalog, Key
from brokerconfig.catalog.values import Type, Value
from brokerconfig.engines import properties
from brokerconfig.engines.kafka.config import secrets
from brokerconfig.engines.nodes import Bootstrap, Values
from brokerconfig.engines.observations import Report

# Kafka hides the value of a key that it does not know but tells its name, so the name carries the marker.
MARKER_PREFIX = "brokerconfig.revision."
_CLUSTER_ID = "# cluster-id="


def render(values: Values, marker: str, bootstrap: Bootstrap) -> str:
    body = properties.render(
        {**secrets.with_provider(values), **secrets.witnesses(values), MARKER_PREFIX + marker: 1}
    )
    return f"# Written by brokerconfig, which undoes any edit.\n{_CLUSTER_ID}{bootstrap.cluster_id}\n{body}"


def read_file(catalog: Catalog, text: str) -> Report | None:
    try:
        texts = properties.parse(text)
    except ValueError:
        return None
    marker = next(
        (name.removeprefix(MARKER_PREFIX) for name in texts if name.startswith(MARKER_PREFIX)), None
    )
    cluster_id = text.partition(_CLUSTER_ID)[2].partition("\n")[0]
    if not marker or not cluster_id:
        return None
    values = typed(
        catalog, {name: text for name, text in texts.items() if not name.startswith(MARKER_PREFIX)}
    )
    return Report(cluster_id, marker, effective=values, started=values)


def typed(catalog: Catalog, texts: Mapping[str, str]) -> dict[str, Value]:
    """One layer of a node's configuration, with each setting under its head key."""
    values: dict[str, Value] = {}
    texts = secrets.as_declared(texts)
    for name, text in texts.items():
        key = catalog.find(name)
        head = catalog.find(key.head) if key and key.head else None
        if head is None:
            values[name] = value_of(catalog, name, text)
        elif head.name not in texts:
            strongest = next(synonym for synonym in head.synonyms if synonym.name in texts)
            values[head.name] = strongest.to_head(value_of(catalog, strongest.name, texts[strongest.name]))
    return values


def value_of(catalog: Catalog, name: str, text: str) -> Value:
    key = catalog.find(name)
    return from_text(key, text) if key else text


def from_text(key: Key, text: str) -> Value:
    """Text that is not of the key's type comes back as it is, and so differs from every wanted value."""
    value = reading.typed(key, text)
    if key.type is Type.BOOLEAN and text.strip().lower() not in ("true", "false"):
        return text  # Kafka knows no "yes"
    return text if value is None else value
