"""Configs as people might write them, many of them at the edge of what is allowed."""

from hypothesis import strategies as st

from brokerconfig.catalog.keys import Catalog, Key, Mode
from brokerconfig.catalog.values import Type, Value
from brokerconfig.engines.rocketmq.config.traits import ROLE_PREFIXES

_TEXTS = (
    *("", "a", "4", "04;16", "1s 2m", "/data", "/data/a", "info,a=debug", "0" * 64),
    *(
        "10.0.0.1",
        "::1",
        "0:0::ffff:1.2.3.4",
        "a.b-c.",
        "-a",
        "a_b",
        "a:1",
        "a:1;[::1]:65535;",
        "a:0",
        "a:1; b:2",
    ),
    *('say "\\n" # = [x]', "'é\U0001f600\tz", "${a}"),
)


def settable(catalog: Catalog, prefix: str = "") -> list[Key]:
    """One role's keys, in every spelling."""
    return [
        key
        for key in catalog
        if (key.name.startswith(prefix) if prefix else not key.name.startswith(ROLE_PREFIXES))
        and key.mode is not Mode.DERIVED
        and not key.sensitive
    ]


def defaults(catalog: Catalog, prefix: str = "") -> dict[str, Value]:
    return {
        key.name: key.default for key in settable(catalog, prefix) if not key.head and key.default is not None
    }


def candidates(key: Key) -> list[object]:
    match key.type:
        case Type.BOOLEAN:
            return [True, False, "yes", "False"]
        case Type.INTEGER:
            low, high = key.allowed.minimum, key.allowed.maximum
            return [1, 0, 2, -1, "08", 100.0, "4Mi", "3d", low, low - 1, high, high + 1, key.default or 500]
        case Type.FLOAT:
            return [0.25, 1, "1e-7", 1e22, -3]
    return [*key.allowed.choices, *map(str.lower, key.allowed.choices)] or list(_TEXTS)


def configs(keys: list[Key], most: int) -> st.SearchStrategy[dict[str, object]]:
    # From a seed, since Hypothesis's own choices favour the first few of a thousand keys.
    def draw(random) -> dict[str, object]:
        return {key.name: random.choice(candidates(key)) for key in random.sample(keys, min(most, len(keys)))}

    return st.randoms(use_true_random=True).map(draw)


def sound_part(catalog: Catalog, check, values: dict[str, Value]) -> dict[str, Value]:
    """The values, less one key of each fault."""
    values = dict(values)
    while faults := check(catalog, values):
        del values[next(name for name in faults[0].keys if name in values)]
    return values
