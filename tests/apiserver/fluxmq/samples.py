"""Random configurations from the catalog, with a liking for the edges. Every address is on the loopback."""

import contextlib

from brokerconfig.catalog.keys import Mode
from brokerconfig.catalog.reading import read_value
from brokerconfig.catalog.values import BadValueError, Type
from brokerconfig.engines.fluxmq.config import families
from brokerconfig.engines.fluxmq.config.listeners import SLOTS, Security
from brokerconfig.engines.fluxmq.queues import keys
from tests.certificates import Authority
from tests.unit.engines.fluxmq.specs import CATALOG, ENGINE

TIMES = (0, "1ns", "750us", "1ms", "5ms", "500ms", "1s", "1.5s", "90s", "3d", "2w", "2000000h")
TEXTS = (
    "a",
    "/",
    "/ws/",
    "a: b",
    "#",
    "é😀",
    '"',
    "\\",
    "null",
    "{x}",
    "a\nb",
    "\x85",
    "pay.*",
    "a.#",
    "urn:a",
)
# The test talks to the node through these, or they would be outside its directory.
_KEPT = (
    "server.admin_api_addr",
    "server.health_addr",
    "cluster.etcd.client_addr",
    "cluster.transport.bind_addr",
)


class Sampler:
    def __init__(self, random, directory):
        self.random = random
        issued, self.files = Authority().issue("localhost"), {}
        for kind, name in (("cert_file", "tls.crt"), ("key_file", "tls.key"), ("ca_file", "ca.crt")):
            self.files[kind] = directory / name
            self.files[kind].write_text(issued[name])
        for name in ("current", "previous"):
            self.files[f"{name}_secret_file"] = directory / name
            (directory / name).write_text(name * 8)
        named = (
            f"{family}.a.{field}" for family in families.NAMED_LISTS for field in families.fields(family)
        )
        self.keys = [
            key
            for key in (*CATALOG, *map(CATALOG.find, (*named, "webhook.endpoints.a.headers.Accept")))
            if key.mode is not Mode.DERIVED and key.name not in _KEPT and not key.name.endswith("_dir")
        ]

    def config(self):
        chosen = self.random.sample(self.keys, 25)
        # A key matters only once its part of the broker is on.
        slot = self.random.choice(SLOTS)
        sections = [
            str(slot),
            self.random.choice(["webhook", "ratelimit", "cluster.raft", "auth", "hooks", "server.otel"]),
        ]
        chosen += [
            key for key in self.keys if key.name.startswith(tuple(sections)) and self.random.random() < 0.6
        ]
        config = {key.name: value for key in chosen if (value := self.value(key)) is not None}
        needed = [slot.key("addr")]
        if slot.security is not Security.PLAIN:
            needed += [slot.key(f"{kind}_file") for kind in ("cert", "key", "ca")]
        if slot.security is Security.LOCAL:
            config |= {slot.key("client_auth"): "require", slot.key("max_connections"): 1}
        if slot.security is Security.LOCAL or any(name.startswith(families.PRINCIPALS) for name in config):
            needed += [
                f"{families.PRINCIPALS}.a.{field}" for field in ("certificate_uri_san", "current_secret_file")
            ]
        if any(name.startswith(families.ENDPOINTS) for name in config):
            needed.append(f"{families.ENDPOINTS}.a.url")
        switch = "server.metrics_enabled" if sections[1] == "server.otel" else f"{sections[1]}.enabled"
        switches = {switch: True} if CATALOG.find(switch) else {}
        config |= {name: self.value(CATALOG.find(name)) for name in needed}
        return config | switches | {"server.metrics_addr": "$(POD_FQDN):1"}

    def queue(self):
        catalog = ENGINE.queues.catalog("0.52")
        while True:
            chosen = map(catalog.find, self.random.sample(sorted(keys.STORED_AS.keys() - {keys.DURABLE}), 4))
            values = {
                key.name: read_value(key, raw) for key in chosen if (raw := self.value(key)) is not None
            }
            if not ENGINE.queues.check(catalog, values, None):
                return values

    def value(self, key):
        """One that the key takes by itself."""
        for _ in range(40):
            with contextlib.suppress(BadValueError):
                read_value(key, raw := self._raw(key))
                return raw
        return None

    def other_than_default(self, key):
        values = (self.value(key) for _ in range(20))
        return next(
            (value for value in values if value not in (None, []) and read_value(key, value) != key.default),
            None,
        )

    def _raw(self, key):
        pick, field = self.random.choice, key.name.rpartition(".")[2]
        if field.endswith("_file"):
            # Whether a file exists, and what it holds, is beyond admission.
            return next((str(path) for kind, path in self.files.items() if field.endswith(kind)), "")
        if field.endswith("addr"):
            return f"$(POD_FQDN):{pick([1883, 2380, 8082, *range(20000, 20030)])}"
        if field.endswith(("url", "distribution_points")):
            return pick(["http://$(POD_FQDN):1", "https://$(POD_FQDN):1/a?b=c"])
        if key.type is Type.BOOLEAN:
            return pick([True, False, "True", "off"])
        if key.type in (Type.INTEGER, Type.FLOAT):
            edges = [key.allowed.minimum, key.allowed.maximum or 1e300, 0, 1, 2, "3", 1e-7, 0.5, 4096, "1Mi"]
            return pick(edges)
        texts = key.allowed.choices or TEXTS
        if key.type is Type.LIST:
            return self.random.sample(texts, self.random.randrange(3))
        return pick(TIMES if key.prepare else texts)
