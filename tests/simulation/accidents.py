"""What goes wrong."""

import asyncio
import contextlib
import math

from brokerconfig.api import names
from brokerconfig.api.names import ledger_name
from brokerconfig.engines.discards import Loss
from brokerconfig.kube.errors import NotFound, TooManyRequests
from brokerconfig.kube.resources import CONFIG_MAPS, PODS, SECRETS
from tests.simulation import clock
from tests.simulation.kafka import keys
from tests.simulation.kafka.cluster import changed
from tests.simulation.kafka.features import OLD_LEVELS
from tests.simulation.link import Trap
from tests.simulation.manifests import CLUSTER

CONFIG_MAP = names.config_map_name(CLUSTER, "main")
LEDGER = names.ledger_name(CLUSTER)


class Accidents:
    # To brokers.

    def delete_pod(self, name):
        self.store.terminate(name)

    def lose_pod(self, name):
        self.store.delete(PODS, name)

    def lose_volume(self, name):
        """Unless it is the last voter with the quorum's log, whose loss nothing can mend."""
        kafka = self.kafka
        others = (volume for other, volume in kafka.volumes.items() if other != name and volume.has_log)
        directories = {volume.directory for volume in others}
        if name in kafka.volumes and not directories.isdisjoint((kafka.directories or {}).values()):
            self.referee.wronged = True
            kafka.wiped.add(name)
            del kafka.volumes[name]
            self.store.delete(PODS, name)

    def kill_process(self, name):
        if name in self.kafka.processes:
            if len(self.kubelet.pods[name].runs) > 1:
                # To Kubernetes, and so to the operator, this is a crash loop.
                self.referee.failing[name], self.referee.wronged = None, True
            self.kafka.stop(self.kafka.processes[name], gracefully=False)

    def drain(self, name):
        self.spawn(self._drain(name))

    def cut_off(self, name, seconds):
        self.referee.wronged = True
        self.kafka.set_cut_off(name, True)
        clock.later(seconds, self.kafka.set_cut_off, name, False)

    def shut_out_followers(self, name):
        """Until its process ends, as when it is found out only after its restart."""
        self.kafka.processes[name].shuts_out_followers = True
        self.kafka.on_change()

    def deafen(self, name, seconds):
        self.referee.deafened.add(name)
        self.kafka.deaf.add(name)
        clock.later(seconds, self.kafka.deaf.discard, name)

    def slow_down(self, name, what, seconds):
        """Its next "recovery" or "catch_up", or the "propagation" of all changes to it."""
        getattr(self.kafka, what)[name] = seconds
        if what == "propagation":
            self.referee.moves.greatest_delay = max(self.referee.moves.greatest_delay, seconds)

    def make_intolerant(self, name, setting):
        """It alone cannot start on this, as for a lack of memory on its machine."""
        self.referee.wronged = True
        self.kafka.intolerant[name] = setting

    def forbid_pods(self, seconds):
        self.stateful_sets.allow_pods(False)
        clock.later(seconds, self.stateful_sets.allow_pods, True)

    def tamper(self, config, broker=None):
        """As with kafka-configs.sh: one broker judges the change. None removes a key."""
        judge = self.kafka.processes.get(broker or "orders-0")
        if judge is None or not self.kafka.is_well(judge.name) or self.kafka.leader is None:
            return
        changes = {key: value and keys.text(value) for key, value in config.items()}
        own, shared = (changes, {}) if broker else ({}, changes)
        if not judge.objection(changed(judge.own, own), changed(judge.shared, shared)):
            self.referee.strays.update(changes)
            self.kafka.commit(judge.id if broker else None, changes)

    def lower_levels(self):
        """To those of the old image, as if an upgrade had not been finished."""
        self.kafka.features.finalized = dict(OLD_LEVELS)

    # To topics and their consumers.

    def tamper_with_topic(self, config):
        for topic in self.kafka.declared_topics.values():
            topic.own = changed(topic.own, config)

    def delete_topic(self):
        self.kafka.declared_topics.clear()

    def lag_consumer(self):
        """Any shorter retention would now delete what the group has not read."""
        self.kafka.losses = [Loss("payments", 1000, 1000, 1000, ("billing",))]
        self.referee.consumer_lags_since = min(self.referee.consumer_lags_since, clock.now())
        self.referee.consumer_lags_until = math.inf

    def catch_up_consumer(self):
        self.referee.consumer_lags_until = min(self.referee.consumer_lags_until, clock.now())
        self.kafka.losses, self.referee.consumer_lags_since = (), math.inf

    # To the operator.

    def trap(self, mishap, call="write", skip=0, seconds=5):
        self.traps.append(Trap(mishap, call, skip, seconds))

    def kill_operator(self):
        for replica in list(self.replicas):
            replica.crash()

    def second_leader(self, seconds):
        if self.replicas:
            self.replicas[0].depose(after=seconds)

    def lag_watch(self, kind, seconds):
        self.lagging_until[kind] = max(self.lagging_until.get(kind, 0), clock.now() + seconds)
        self.referee.greatest_watch_lag = max(self.referee.greatest_watch_lag, seconds + 0.05)

    # To its objects.

    def lose_ledger(self):
        self.referee.on_ledger_lost()
        self.store.delete(SECRETS, LEDGER)

    def lose_queue_ledger(self):
        self.store.delete(SECRETS, ledger_name(CLUSTER, "queues"))

    def delete_config_map(self):
        self.store.delete(CONFIG_MAPS, CONFIG_MAP)

    def edit_config_map(self, name):
        if text := self.file_text(name):
            self.referee.strays.add(keys.EDITED_IN)
            self.store.patch(
                CONFIG_MAPS, CONFIG_MAP, {"data": {f"{name}.properties": f"{text}{keys.EDITED_IN}=77\n"}}
            )

    async def _drain(self, name):
        for _ in range(10):
            with contextlib.suppress(NotFound, TooManyRequests):
                self.store.admit_eviction(name, {})
                self.store.terminate(name)
                return
            await asyncio.sleep(1)
