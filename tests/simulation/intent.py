"""What the user has asked for over time, worked out with none of the planner's code."""

import itertools
import math
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from brokerconfig.api import names
from brokerconfig.api.durations import parse_duration
from brokerconfig.kube.resources import BROKER_CLUSTERS, BROKER_OVERRIDES, STATEFUL_SETS
from tests.simulation import clock
from tests.simulation.kafka import keys
from tests.simulation.kubernetes.statefulsets import pod_names, revision_of
from tests.simulation.manifests import CLUSTER


class Intent:
    """From one edit to the next."""

    def __init__(self, cluster, overrides, stateful_sets, earlier=None):
        self.cluster, self.overrides, self.stateful_sets = cluster, overrides, stateful_sets
        self.since, self.until = clock.now(), math.inf
        self.spec, self.generation = cluster["spec"], cluster["metadata"]["generation"]
        self.annotations = cluster["metadata"].get("annotations", {})
        self.declared, self.templates = {}, {}
        for pool in self.spec["pools"]:
            body = stateful_sets.get(pool["statefulSet"])
            for name in pod_names(body) if body else ():
                self.declared[name] = _declared(overrides, self.spec, pool, name)
                self.templates[name] = revision_of(body)
        self.restart_request = self.annotations.get(names.RESTART_ANNOTATION)
        self.revision = earlier.revision if earlier else 0
        """Counts the edits that may call for a restart."""
        if earlier and self._restart_causes() != earlier._restart_causes():
            self.revision += 1

    def at_start(self, name):
        return keys.restart_part(self.declared[name]), self.templates[name], self.restart_request

    def allows_restarts(self, start, end):
        """At some moment between these two. Which revision an approval is for is not judged here."""
        rollout = self.spec["rollout"]
        if self.spec.get("suspend") or (self.is_manual() and not self.approval()):
            return False
        start, end = clock.date(max(start, self.since)), clock.date(min(end, self.until))
        windows = rollout.get("windows")
        return not windows or any(_overlaps(window, start, end) for window in windows)

    def is_manual(self):
        return self.spec["rollout"].get("approval") == "Manual"

    def approval(self):
        return self.annotations.get(names.APPROVE_ANNOTATION)

    def _restart_causes(self):
        # Whether a key is written down matters where a flag sets it, and where its default is empty.
        telling = {*keys.RESTART, *keys.EMPTY_BY_DEFAULT}
        causes = [(self.at_start(name), own.keys() & telling) for name, own in self.declared.items()]
        of_quorum = self.spec.get("drain"), self.spec.get("features", {}).get("kraft.version")
        return causes, of_quorum, self.annotations.get(names.RETRY_ANNOTATION)


class Intents:
    def __init__(self, store):
        self._store = store
        self.all = []
        store.watchers.append(self._on_change)

    @property
    def present(self):
        return self.all[-1]

    def since(self, moment):
        return [intent for intent in self.all if intent.until >= moment]

    def mixtures(self, moment, generation):
        """That generation with the overrides and the StatefulSets of any time since, as watches show them."""
        recent = self.since(moment)[::-1]
        for cluster in [intent.cluster for intent in recent if intent.generation == generation][:1]:
            for intent, other in itertools.product(recent, recent):
                yield Intent(cluster, intent.overrides, other.stateful_sets)

    def approves(self, intent, name):
        """An approval can only be for what had been asked for when it was given."""
        if not intent.is_manual():
            return True
        index = self.all.index(intent)
        while index and self.all[index - 1].approval() == intent.approval():
            index -= 1
        earlier = (intent for intent in self.all[: index + 1] if name in intent.declared)
        wanted = intent.at_start(name)
        return name not in self.all[index].declared or any(
            intent.at_start(name) == wanted for intent in earlier
        )

    def record(self):
        if cluster := self._store.get(BROKER_CLUSTERS, CLUSTER):
            overrides = [
                {"name": body["metadata"]["name"], **body["spec"]}
                for body in self._store.list(BROKER_OVERRIDES)
                if _is_in_force(body["spec"])
            ]
            stateful_sets = {
                stateful_set["metadata"]["name"]: stateful_set
                for stateful_set in self._store.list(STATEFUL_SETS)
            }
            earlier = self.all[-1] if self.all else None
            self.all.append(Intent(cluster, overrides, stateful_sets, earlier))
            if earlier:
                earlier.until = clock.now()

    def _on_change(self, resource, name, old, new):
        if resource in (BROKER_CLUSTERS, BROKER_OVERRIDES, STATEFUL_SETS) and _edited(old) != _edited(new):
            self.record()
            if new and (expiry := new["spec"].get("expiresAt")):
                clock.later((datetime.fromisoformat(expiry) - clock.date()).total_seconds(), self.record)


def _edited(body):
    return body and (body["spec"], body["metadata"].get("annotations"))


def _declared(overrides, spec, pool, name):
    def level(override):
        target = override["target"]
        reaches = (
            target.get("all"),
            pool["name"] in target.get("pools", ()),
            name in target.get("brokers", ()),
        )
        return reaches.index(True) if any(reaches) else None

    in_force = [override for override in reversed(overrides) if level(override) is not None]
    in_force.sort(key=lambda override: (level(override), override.get("priority", 0)))
    layers = [layer.get("config", {}) for layer in (spec, pool, *in_force)]
    return {key: keys.text(value) for layer in layers for key, value in layer.items()}


def _is_in_force(override):
    expired = "expiresAt" in override and datetime.fromisoformat(override["expiresAt"]) <= clock.date()
    return not expired and override["config"].keys() <= keys.DEFAULTS.keys()


def _overlaps(window, start, end):
    zone = ZoneInfo(window.get("timeZone", "UTC"))
    for offset in range(-1, (end - start).days + 2):
        day = start.astimezone(zone).date() + timedelta(days=offset)
        opens = datetime.combine(day, time.fromisoformat(window["start"]), zone)
        is_its_day = f"{day:%a}" in window.get("days", [f"{day:%a}"])
        if is_its_day and opens <= end and start <= opens + parse_duration(window["duration"]):
            return True
    return False
