"""A cache for reading values: thousands of queues share a few hundred retentions and sizes."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_MOST_VALUES = 2048
_LONGEST_TEXT = 64


def remembering(read: Callable[Concatenate[object, P], T]) -> Callable[Concatenate[object, P], T]:
    """For a pure function of a raw value. Only short values are kept, which bounds the memory."""
    cached: Callable[..., T] = lru_cache(_MOST_VALUES, typed=True)(read)

    @wraps(read)
    def either(raw: object, /, *others: P.args, **named: P.kwargs) -> T:
        is_short = isinstance(raw, int) or (isinstance(raw, str) and len(raw) <= _LONGEST_TEXT)
        return (cached if is_short else read)(raw, *others, **named)

    return either
