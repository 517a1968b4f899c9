"""What an unquoted YAML scalar is by the time that kubectl has turned it into JSON.

Its dialect is not PyYAML's: `y` and `n` are booleans, `1e3` and `08` are numbers, `1:30` and dates are text.
"""

import math
import re
from decimal import Decimal

Scalar = None | bool | int | float | str

_MEANINGS = {"y yes true on": True, "n no false off": False, "~ null": None}
WORDS = {
    spelling: meaning
    for words, meaning in _MEANINGS.items()
    for word in words.split()
    for spelling in (word, word.capitalize(), word.upper())
}

_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,32}|0[oO][0-7]{1,32}|0[bB][01]{1,64}|[1-9][0-9]{0,20})")
_OCTAL = re.compile(r"[-+]?0[0-7]{0,32}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
# Below this, a whole number is written to JSON without an exponent, and so comes back as an integer.
_PLAIN_DIGITS = 1e21


def resolve(text: str) -> Scalar:
    """Raises ValueError for what JSON cannot hold."""
    if not text or text in WORDS:
        return WORDS.get(text)
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} is not a number that Kubernetes can store; put it in quotes")
    digits = text if text[0] == "." else text.replace("_", "")
    if _INTEGER.fullmatch(digits) or _OCTAL.fullmatch(digits):
        whole = int(digits, 8 if _OCTAL.fullmatch(digits) else 0)
        if -(2**63) <= whole < 2**64:
            return whole if whole < 2**63 else _through_json(float(whole))
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return _through_json(number)
    return text


def _through_json(number: float) -> int | float:
    return int(Decimal(repr(number))) if number.is_integer() and abs(number) < _PLAIN_DIGITS else number
