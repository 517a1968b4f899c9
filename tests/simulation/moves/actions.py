"""What users, their applications and their tools do to the replicas."""

from brokerconfig.api import names
from brokerconfig.kube.resources import QUEUE_POLICIES
from tests.simulation import clock
from tests.simulation.kafka.replication import CORDON, LISTS, MIB, RATES
from tests.simulation.moves.invariants import broker_ids, drained_ids, id_of

THEIR_RATE = str(30 * MIB)
_SIZES = (400, 100, 250, 50, 700, 150)


class MoveActions:
    def load(self):
        """Gives the cluster six topics that take seconds to copy."""
        for topic in self.kafka.topics:
            self.kafka.replication.sizes[topic] = 200 * MIB
        for number, size in enumerate(_SIZES[len(self.kafka.topics) :]):
            self.add_topic(f"topic{number}", 3, size)

    def add_topic(self, name, count, mebibytes):
        """Kafka places it: over the racks, on brokers that are up and not cordoned."""
        kafka, replication, chosen = self.kafka, self.kafka.replication, []
        ids = sorted(id for id in kafka.in_sync if CORDON not in kafka.own[id])
        if name in kafka.topics or len(ids) < count or kafka.leader is None:
            return
        start = len(kafka.topics) % len(ids)
        ids = ids[start:] + ids[:start]
        while len(chosen) < count:
            taken = [replication.racks.get(id) for id in chosen]
            chosen.append(min(ids, key=lambda id: taken.count(replication.racks.get(id))))
            ids.remove(chosen[-1])
        self.referee.moves.disks_changed = clock.now()
        replication.create(name, tuple(chosen), mebibytes * MIB)

    def leave_room(self, name, mebibytes):
        """Something else takes the rest of that broker's disk."""
        replication, id = self.kafka.replication, id_of(self.referee.intents.present, name)
        used = sum(replication.sizes[topic] for topic in replication.logs_of(id))
        replication.disks[id] = used + mebibytes * MIB
        self.referee.moves.disks_changed = clock.now()

    def set_drain(self, *brokers):
        self.edit({"drain": list(brokers) or None})

    def rebalance(self):
        self.annotate(names.REBALANCE_ANNOTATION, f"at {clock.now()}")

    def cancel_rebalance(self):
        self.annotate(names.REBALANCE_ANNOTATION, None)

    def set_replicas(self, topic, count):
        self.policy(topic, {"queue": topic, "replicas": count})

    def remove_drained(self):
        """Lowers `replicas` by one if the status allows it."""
        states = {one["name"]: one["state"] for one in self.status().get("brokers", ())}
        last = sum(name.startswith("orders") for name in self.referee.intents.present.declared) - 1
        if last >= self.pools[0].replicas and states.get(f"orders-{last}") == "Drained":
            self.scale(last)

    def reassign_by_hand(self, topic, target=None):
        """As kafka-reassign-partitions does with --throttle. Nobody runs its --verify, which lifts that."""
        kafka, replication = self.kafka, self.kafka.replication
        if not (before := kafka.topics.get(topic)):
            return
        alike = (
            id for id in sorted(kafka.in_sync) if replication.racks[id] == replication.racks.get(before[-1])
        )
        spare = [id for id in alike if id not in before]
        if topic in replication.moves or kafka.leader is None or not (target or spare):
            return
        target = target or (*before[:-1], spare[-1])
        for key, ids in zip(LISTS, (before, set(target) - set(before)), strict=True):
            listed = replication.items(topic, key)
            self.referee.moves.on_set_by_hand(topic, key, new := {f"0:{id}" for id in ids} - listed)
            replication.configure(topic, {key: ",".join(sorted(listed | new)) or None})
        for id in sorted({*before, *target}):
            self._set_by_hand(id, dict.fromkeys(RATES, THEIR_RATE))
        self.referee.moves.disks_changed = clock.now()
        replication.reassign(topic, target, is_ours=False)

    def cordon_by_hand(self, name):
        id = id_of(self.referee.intents.present, name)
        if self.kafka.is_well(name) and CORDON not in self.kafka.own[id]:
            self._set_by_hand(id, {CORDON: "/var/lib/kafka/data/log"})

    def make_moves_possible(self):
        """Takes back only the requests that cannot be met, so that the operator must meet the others."""
        kafka, referee = self.kafka, self.referee
        kafka.replication.disks.clear()
        for entry in [entry for entry in referee.moves.theirs if entry[1] == CORDON]:
            del referee.moves.theirs[entry]
            kafka.commit(entry[0], {CORDON: None})
        if "throttle" in referee.intents.present.spec.get("balance", {}):
            self.edit({"balance": {"throttle": None}})
        if stranded := self._stranded():
            self.scale(max(stranded) + 1)
        if not self._fits():
            self.edit({"drain": None})
        for body in self.store.list(QUEUE_POLICIES):
            if body["spec"].get("replicas", 0) > len(self._staying()):
                self.set_replicas(body["spec"]["queue"], len(self._staying()))

    def _set_by_hand(self, id, changes):
        for key, value in changes.items():
            self.referee.moves.on_set_by_hand(id, key, {value})
        self.kafka.commit(id, changes)

    def _staying(self):
        intent = self.referee.intents.present
        return set(broker_ids(intent).values()) - drained_ids(intent)

    def _stranded(self):
        """The brokers that were removed too soon, and that no drain can replace."""
        intent, replication = self.referee.intents.present, self.kafka.replication
        present = set(broker_ids(intent).values())
        replaced = drained_ids(intent) if self._fits() else set()
        return {
            id
            for topic, replicas in self.kafka.topics.items()
            for id in set(replicas) - present
            if id not in replaced or topic in replication.moves or present.isdisjoint(replicas)
        }

    def _fits(self):
        """Each rack keeps as many brokers as any partition has in it."""
        staying = [_rack_of(self.pools, id) for id in self._staying()]
        replication = self.kafka.replication
        for topic, replicas in self.kafka.topics.items():
            removing = replication.moves[topic].removing if topic in replication.moves else ()
            for ids in (replication.settled(topic), set(replicas) - set(removing)):
                racks = [_rack_of(self.pools, id) for id in ids]
                if any(racks.count(rack) > staying.count(rack) for rack in racks):
                    return False
        return True


def _rack_of(pools, id):
    return max((pool for pool in pools if pool.first_id <= id), key=lambda pool: pool.first_id).rack
