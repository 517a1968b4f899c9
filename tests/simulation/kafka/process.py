"""One run of a Kafka node, and how it takes up dynamic configuration."""

import functools
import re

from brokerconfig.engines import properties
from tests.simulation.kafka import keys

parse = functools.lru_cache(maxsize=4096)(properties.parse)


def cluster_id_of(file):
    return file.partition("# cluster-id=")[2].partition("\n")[0]


class Process:
    def __init__(self, pod, file, volume):
        self.volume = volume
        self.name, self.host, self.template = pod.name, pod.ip, pod.template
        self.image = pod.container["image"]
        self.file = parse(file)
        self.static = self.file | dict(flag.split("=") for flag in pod.container["args"])
        self.cluster_id = cluster_id_of(file)
        self.id = int(self.static["node.id"])
        self.is_broker = "broker" in self.static["process.roles"]
        self.is_controller = "controller" in self.static["process.roles"]
        voters = self.static.get("controller.quorum.voters", "")
        self.voters = {int(voter.split("@")[0]) for voter in voters.split(",") if voter}
        """Those of a static quorum."""
        servers = (voters or self.static["controller.quorum.bootstrap.servers"]).split(",")
        self.servers = {server.rpartition("@")[2].partition(".")[0] for server in servers}
        self.on_our_file = any(key.startswith("brokerconfig.revision.") for key in self.file)

        self.own, self.shared = {}, {}
        """The dynamic layers as it has heard of them, applied or not."""
        self.metadata_version = -1
        self.running = keys.DEFAULTS | self.static
        self.log = ["INFO Starting"]
        self.shuts_out_followers = keys.has(self.static, keys.SHUTS_OUT_FOLLOWERS) or self._is_misadvertised()
        self.idle_since = None
        self.in_quorum = self.registered = self.listening = self.killed = False

    def hear(self, version, own, shared):
        if version > self.metadata_version:
            self.metadata_version = version
            self._apply(own, shared)

    def boot_with(self, version, own, shared, defaults_first):
        """Each layer is one step from the file, and Kafka promises no order between them."""
        self._apply(*(({}, shared) if defaults_first else (own, {})))
        self.hear(version, own, shared)

    def objection(self, own, shared):
        """Checks the whole result, so one size that is out of reach fails every other key too."""
        values = keys.DEFAULTS | self.static | shared | own
        for key in keys.THREAD_POOLS:
            old, new = int(self.running[key]), int(values[key])
            if not max(1, old // 2) <= new <= old * 2:
                return f"Dynamic thread count update validation failed for {key}={new}, from {old}"
        return "a plugin forbids this many connections" if keys.has(values, keys.REFUSED) else ""

    def _is_misadvertised(self):
        found = re.search(r"PLAINTEXT://([^.:]*)[^:]*:(\d+)", self.static.get("advertised.listeners", ""))
        return found is not None and found.groups() != (self.name, "9092")

    def _apply(self, own, shared):
        self.own, self.shared = own, shared
        if not self.objection(own, shared):
            self.running = keys.DEFAULTS | self.static | shared | own
