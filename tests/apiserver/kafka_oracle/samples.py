"""Random configs, written as people and Helm would, with a taste for edges."""

from random import Random

from brokerconfig.catalog.keys import Key
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import Type, Value

_COMMON = {
    "node.id": 1,
    "controller.listener.names": ("CONTROLLER",),
    "controller.quorum.voters": ("1@a:9093",),
}
COMBINED: dict[str, Value] = _COMMON | {
    "process.roles": ("broker", "controller"),
    "listeners": ("PLAINTEXT://:9092", "CONTROLLER://:9093"),
}
BROKER: dict[str, Value] = _COMMON | {
    "node.id": 5,
    "process.roles": ("broker",),
    "listeners": ("PLAINTEXT://:9092",),
}
CONTROLLER: dict[str, Value] = _COMMON | {
    "process.roles": ("controller",),
    "listeners": ("CONTROLLER://:9093",),
}
NODES = (COMBINED, BROKER, CONTROLLER)

_AWKWARD = (
    *"ab1 \t\n\r\f\\=:#!,;'\"`$%{}",
    *("\\n", "\\u0041", "\\\n", "\nnode.id=9\n", "\x00", "\x1f", "\x85", "\xa0", "é", "\u2028", "雪", "🙂"),
)
_NAMES = ("PLAINTEXT", "CONTROLLER", "SSL", "SASL_SSL", "INSIDE", "inside")
_HOSTS = ("", "", "a.example", "0.0.0.0", "10.0.0.1", "[::1]")
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_SSL", "sasl_plaintext")


def awkward_text(random: Random) -> str:
    return "".join(random.choices(_AWKWARD, k=random.randint(0, 8)))


def written(random: Random, key: Key) -> object:
    match key.type:
        case Type.BOOLEAN:
            return random.choice([True, False, "True", " FALSE ", "on", "no"])
        case Type.INTEGER:
            return _integer(random, key)
        case Type.FLOAT:
            return random.choice([0, 1, 0.25, "0.5", "1e-7", 1.024e8, 1e22, -1.0, "50Mi", key.default])
        case Type.STRING:
            return _text(random, key)
        case Type.LIST:
            items = [_text(random, key) for _ in range(random.randint(0, 3))]
            return random.choice([items, " , ".join(items)])


def edges(key: Key) -> list[int]:
    """The numbers on both sides of each place where Kafka might change its mind."""
    marks = [0, key.default, key.allowed.minimum, key.allowed.maximum]
    return sorted({int(mark) + step for mark in marks if isinstance(mark, int) for step in (-1, 0, 1)})


def _integer(random: Random, key: Key) -> object:
    usual = key.default if isinstance(key.default, int) else 1000
    number = random.choice([*edges(key), -2, usual * 2, usual // 2, usual * 10, usual // 10])
    spellings: list[object] = [number, str(number), f" {number} ", float(number), f"{number:+03}"]
    if key.unit is not None:
        spellings += ["2Mi", "1.5Gi"] if key.unit in (Unit.BYTES, Unit.BYTES_PER_SECOND) else ["3d", "1m30s"]
    return random.choice(spellings)


def _text(random: Random, key: Key) -> str:
    if key.allowed.choices:
        return random.choice([str, str.upper, str.lower])(random.choice(key.allowed.choices))
    if key.name.endswith(".replicas"):
        return random.choice(["*", "0:1", "2:3", "x"])
    if key.name.endswith(".overrides"):
        return random.choice(["a.example:5", "::1:0", "10.0.0.1:-1", "a b:1", "a", "a:9999999999"])
    return awkward_text(random)


def network(random: Random, node: dict[str, Value]) -> dict[str, object]:
    """Listener settings that are each well formed, and fit together only now and then."""

    def listeners() -> list[str]:
        more = [
            f"{name}://{random.choice(_HOSTS)}:{random.choice([9092, 9094, 9095, 9096])}"
            for name in random.sample(_NAMES, random.randint(0, 2))
        ]
        own = node["listeners"]
        assert isinstance(own, tuple)
        kept = [item.replace("://", f"://{random.choice(_HOSTS)}") for item in own if random.random() < 0.9]
        return kept + more

    choices = {
        "listeners": listeners(),
        "advertised.listeners": listeners(),
        "listener.security.protocol.map": [
            f"{name}:{random.choice(_PROTOCOLS)}" for name in _NAMES[:-1] if random.random() < 0.9
        ],
        "inter.broker.listener.name": random.choice(_NAMES),
        "security.inter.broker.protocol": random.choice(_PROTOCOLS),
        "controller.listener.names": ["CONTROLLER", random.choice(_NAMES)],
        "early.start.listeners": random.choice(_NAMES),
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.inside.sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "sasl.mechanism.inter.broker.protocol": random.choice(["PLAIN", "SCRAM-SHA-512"]),
    }
    return {name: value for name, value in choices.items() if random.random() < 0.3}
