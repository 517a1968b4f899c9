"""Typed values, read as people and Helm write them."""

import enum
import json
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

from brokerconfig.catalog import units
from brokerconfig.catalog.units import Unit

Value = bool | int | float | str | tuple[str, ...]

INT64_MAX = 2**63 - 1


class Type(enum.Enum):
    BOOLEAN = "boolean"
    INTEGER = "integer"
    FLOAT = "float"
    STRING = "string"
    LIST = "list"


class BadValueError(ValueError):
    """The message says what is wrong and the fix. It may quote the value."""


PLACEHOLDER = re.compile(r"\$\([A-Za-z_][A-Za-z0-9_]*\)")
REFERENCE = re.compile(r"\$\{[^{}:\s]+:[^{}]+\}")

TRUTH_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

# The lengths are bounded so that 1e999999999 costs nothing.
_NUMBER = re.compile(r"[+-]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})(?:[eE][+-]?[0-9]{1,3})?")
_SHORT_INTEGER = re.compile(r"-?[0-9]{1,18}")
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]")
# Helm holds every number as a double, so this is what it makes of the usual "no limit".
_INT64_MAX_FROM_HELM = (9223372036854776000, 2**63)
_EXACT_DIGITS = 15
_SHOWN_LENGTH = 200


def parse(raw: object, type: Type, unit: Unit | None = None) -> Value:
    """The value that a YAML scalar or list stands for. Raises BadValueError."""
    if raw is None:
        raise BadValueError("has no value; give it one, or remove the key")
    match type:
        case Type.BOOLEAN:
            return _boolean(raw)
        case Type.INTEGER:
            return _integer(raw, unit)
        case Type.FLOAT:
            return _float(raw, unit)
        case Type.STRING:
            return _string(raw)
        case Type.LIST:
            return parse_list(raw)


def parse_untyped(raw: object) -> str:
    """The text for a key whose type we do not know. An error never quotes it: it may be a secret."""
    if isinstance(raw, list | tuple):
        if any(isinstance(item, list | tuple) for item in raw):
            raise BadValueError("is a list of lists; write one flat list")
        return ",".join(parse_untyped(item) for item in raw)
    if isinstance(raw, float) and raw.is_integer() and abs(raw) < 10**_EXACT_DIGITS:
        return str(int(raw))
    if isinstance(raw, bool | float) or (isinstance(raw, int) and raw.bit_length() <= 64):
        return show(raw)
    if raw is None or isinstance(raw, str):
        return str(parse(raw, Type.STRING))
    raise BadValueError("must be text, a number, true, false or a list of those; put it in quotes")


def same(one: Value | None, other: Value | None) -> bool:
    """Equality that does not take true for 1."""
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def to_text(value: Value) -> str:
    """The one spelling that we send and write. A broker may store text verbatim, and fail on a blank."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return ",".join(value) if isinstance(value, tuple) else str(value)


def show(value: Value | None, unit: Unit | None = None) -> str:
    """A value for a message: one line, of bounded length. With a unit, as in 30d or 50Mi."""
    if value is None:
        return "unset"
    # The largest number stands for no limit, and is known by its digits.
    if unit and type(value) is int and 0 < value < INT64_MAX:
        return units.spell(value, unit)
    text = to_text(value)
    if len(text) > _SHOWN_LENGTH:
        text = text[:_SHOWN_LENGTH] + "..."
    return text if text and text.isprintable() else json.dumps(text)


def has_placeholder(value: Value) -> bool:
    """Whether the value holds something like $(POD_NAME), which differs from pod to pod."""
    return PLACEHOLDER.search(to_text(value)) is not None


def has_reference(value: Value) -> bool:
    """Whether the value may hold a ${provider:...}, which makes the broker read a file or a variable."""
    return "${" in to_text(value)


def _boolean(raw: object) -> bool:
    if isinstance(raw, bool):
        return raw
    if isinstance(raw, str) and (truth := TRUTH_WORDS.get(raw.strip().lower())) is not None:
        return truth
    raise _not_a("true or false", raw)


def _integer(raw: object, unit: Unit | None) -> int:
    # Nearly every value is one of these, and a Fraction takes ten times as long.
    if type(raw) is int and abs(raw) <= INT64_MAX:
        return raw
    if isinstance(raw, str) and _SHORT_INTEGER.fullmatch(raw):
        return int(raw)
    wanted = f"a whole number of {unit.value} or {unit.example}" if unit else "a whole number"
    number = _number(raw, unit)
    if number is None:
        raise _not_a(wanted, raw)
    if number.denominator != 1:
        raise _not_a(f"a whole number of {unit.value}" if unit else wanted, raw)
    if number in _INT64_MAX_FROM_HELM:
        return INT64_MAX
    if abs(number) > 2**64:
        raise BadValueError(f"{_describe(raw)} does not fit in 64 bits; use a smaller number")
    if isinstance(raw, float) and abs(raw) > 2**53 and len(str(abs(number)).rstrip("0")) > _EXACT_DIGITS:
        raise BadValueError(f"{raw} has lost digits on its way through YAML; put the number in quotes")
    return int(number)


def _float(raw: object, unit: Unit | None) -> float:
    number = _number(raw, unit)
    if number is None:
        raise _not_a(f"a number of {unit.value} or {unit.example}" if unit else "a number", raw)
    try:
        return float(number)
    except OverflowError:
        raise BadValueError(f"{_describe(raw)} is too large; use a smaller number") from None


def _number(raw: object, unit: Unit | None) -> Fraction | None:
    if isinstance(raw, bool):
        return None
    if isinstance(raw, int):
        return Fraction(raw)
    if isinstance(raw, float):
        # Through its shortest spelling, which is what was written.
        return Fraction(Decimal(repr(raw))) if math.isfinite(raw) else None
    if not isinstance(raw, str):
        return None
    text = raw.strip()
    if _NUMBER.fullmatch(text):
        return Fraction(Decimal(text))
    return units.amount(text, unit) if unit else None


def _string(raw: object) -> str:
    if isinstance(raw, bool):
        words = "true, yes or on" if raw else "false, no or off"
        raise BadValueError(
            f"must be text, but YAML reads an unquoted {words} as a boolean; put it in quotes"
        )
    if isinstance(raw, int | float):
        raise BadValueError(
            f"must be text, but YAML read it as the number {_describe(raw)}, "
            "which may not be how it was written; put it in quotes"
        )
    if isinstance(raw, list | tuple | dict):
        raise _not_a("one piece of text", raw)
    if not isinstance(raw, str):
        raise BadValueError(f"must be text, but YAML read it as {_describe(raw)}; put it in quotes")
    text = raw.strip()
    if found := _UNWRITABLE.search(text):
        raise BadValueError(f"holds the unprintable character U+{ord(found[0]):04X}; remove it")
    return text


def parse_list(raw: object) -> tuple[str, ...]:
    items: Sequence[Any] = raw if isinstance(raw, list | tuple) else [raw]
    if set(map(type, items)) == {str} and (text := ",".join(items)).isprintable():
        # Each broker's file may list every other broker, so this takes no step in Python for an item.
        return tuple(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
    if any(item is None or isinstance(item, list | tuple | dict) for item in items):
        raise BadValueError("must be a flat list of text, or text with commas; quote an item that has ': '")
    pieces = (piece.strip() for item in items for piece in _string(item).split(","))
    return tuple(dict.fromkeys(piece for piece in pieces if piece))


def _not_a(wanted: str, raw: object) -> BadValueError:
    message = f"must be {wanted}, not {_describe(raw)}"
    if isinstance(raw, str) and (PLACEHOLDER.search(raw) or has_reference(raw)):
        message += "; placeholders work only in text and lists"
    return BadValueError(message)


def _describe(raw: object) -> str:
    if isinstance(raw, str):
        return json.dumps(raw if len(raw) <= 60 else raw[:60] + "...")
    if isinstance(raw, int) and raw.bit_length() > 128:
        return "a number of this length"
    if isinstance(raw, bool | int | float):
        return show(raw)
    if isinstance(raw, list | tuple):
        return "a list"
    return "a map" if isinstance(raw, dict) else f"a {type(raw).__name__}"
