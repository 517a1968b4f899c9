"""Values as Kafka's text, and the Java properties file that holds them."""

from brokerconfig.catalog import values
from brokerconfig.catalog.keys import Key
from brokerconfig.catalog.values import BadValueError, Type, Value
from brokerconfig.engines.properties import parse, render, to_text

__all__ = ["from_text", "parse", "render", "to_text"]


def from_text(key: Key, text: str) -> Value:
    """What a broker reports, by type, with no check of its range.

    Text that is not of the key's type comes back as it is, and so differs from every wanted value.
    """
    try:
        value = key.allowed.spell(values.parse(text, key.type))
    except BadValueError:
        return text
    if key.type is Type.BOOLEAN and text.strip().lower() != to_text(value):
        return text  # Kafka knows no "yes"
    return value
