"""First boots, restores and lost volumes, with pods that do what Kafka's start script does."""

import itertools
from dataclasses import dataclass, replace

import pytest

from brokerconfig.api.names import FORMAT_ANNOTATION
from brokerconfig.brokers.bootstrap.volumes import permits
from brokerconfig.brokers.plan import plan
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.discards import Loss
from brokerconfig.engines.kafka.bootstrapping import BOOTSTRAP_SERVERS, VOTERS
from brokerconfig.engines.kafka.config.addresses import items
from brokerconfig.engines.live import ALL_BROKERS
from brokerconfig.engines.observations import BrokerHealth, Health, HealthState, LogReading
from brokerconfig.engines.volumes import PERMITS_FILE, Volume
from brokerconfig.members.observation import Observation
from brokerconfig.platforms.statefulset.topology import StatefulSet, StatefulSets
from brokerconfig.platforms.topology import Pod
from brokerconfig.state.ledger import Ledger, decode, encode
from tests.unit.brokers.passes import MOUNTED, said
from tests.unit.specs import NOW, cluster

THREE = frozenset({0, 1, 2})


@dataclass
class Disk:
    cluster_id: str
    voters: frozenset | None
    caught_up: bool = True
    pod: str = ""
    hosts: frozenset = frozenset()


class Site:
    def __init__(self, replicas=3, disks=None, uid="first", has_probes=True, kraft_version=0):
        self.manifest = replace(
            cluster() if kraft_version else cluster(features={"kraft.version": 0}), uid=uid
        )
        self.replicas = replicas
        self.disks, self.has_probes = disks or {}, has_probes
        self.ledger, self.files, self.events = Ledger(), {}, []
        self.running, self.tokens, self.unscheduled, self.reachable = {}, {}, set(), True
        self.elections_without_data, self.losses = 0, ()
        self._runs = itertools.count()

    def settle(self):
        for _ in range(8):
            self.step()
        return self

    def step(self):
        read = read_cluster(self.manifest)
        pods, logs = {}, {}
        for ordinal in range(self.replicas) if self.files else ():
            name = f"orders-{ordinal}"
            pods[name] = Pod(name, "orders", name, "1", NOW, mounted=MOUNTED, template="t")
            if ordinal in self.unscheduled:
                pods[name] = replace(pods[name], blocked="Unschedulable")
                continue
            if ordinal not in self.running and (volume := self._start(read, ordinal)):
                logs[name] = LogReading(awaits="the check of its volume", volume=volume)
        serving = self._elect()
        for ordinal in range(self.replicas):
            if (pod := pods.get(f"orders-{ordinal}")) and not pod.blocked:
                pods[pod.name] = replace(pod, running=True, ready=ordinal in serving or not self.has_probes)
        reports = {f"orders-{ordinal}": self.running[ordinal] for ordinal in serving if self.reachable}
        members = {
            name: BrokerHealth(HealthState.SERVING if name in reports else HealthState.DOWN) for name in pods
        }
        owner = StatefulSet("orders", "orders", "orders", range(self.replicas), mounted=MOUNTED, template="t")
        health = Health(members if reports else {})
        seen = Observation(
            NOW, StatefulSets(orders=owner), pods, self.files, reports, {}, health, logs, uncached=True
        )
        while (planned := plan(read, [], self.ledger, seen)).question:
            seen = replace(seen, losses=[*seen.losses, (planned.question, self.losses)])
        self.planned = planned
        for change in planned.actions.config_changes:
            assert change.scope == ALL_BROKERS
            value = {change.key: change.value}
            for ordinal, report in self.running.items():
                self.running[ordinal] = replace(
                    report,
                    effective=report.effective | value,
                    dynamic_defaults={**report.dynamic_defaults, **value},
                )
        self.ledger = decode(encode(self.planned.actions.ledger))
        self.files = self.planned.actions.config_maps["main"]
        self.events += (note.message for note in self.planned.actions.events)
        assert self.planned.actions.to_evict == []

    def stop(self, *ordinals, wiped=False):
        for ordinal in ordinals:
            self.running.pop(ordinal, None)
            self.tokens.pop(ordinal, None)
            if wiped:
                del self.disks[ordinal]

    def lose_our_objects(self):
        self.ledger, self.files = Ledger(), {}

    def approve(self):
        token = self.stall("EmptyVolume").rpartition("=")[2]
        self.manifest = replace(self.manifest, annotations={FORMAT_ANNOTATION: token})

    def values(self, key):
        return [report.started.get(key) for _, report in sorted(self.running.items())]

    def stall(self, reason):
        return next((line for line in said(self.planned) if line.startswith(f"{reason}: ")), "")

    def _start(self, read, ordinal):
        """Returns what it says if it must wait."""
        name, disk = f"orders-{ordinal}", self.disks.get(ordinal)
        if f"{name}.properties" not in self.files:
            return None
        filed = read.engine.read_file(read.catalog, self.files[f"{name}.properties"])
        permits = self.files.get(PERMITS_FILE, "").splitlines()
        if disk is None:
            token = self.tokens.setdefault(ordinal, f"{next(self._runs):x}")
            if f"format {name} {token}" not in permits:
                return Volume(empty_token=token)
            disk = self.disks[ordinal] = Disk(filed.cluster_id, None, caught_up=False)
        elif "hold" in permits or disk.cluster_id != filed.cluster_id:
            return Volume(disk.cluster_id, disk.voters, "", disk.pod, disk.hosts)
        disk.voters = frozenset(int(voter.partition("@")[0]) for voter in filed.started.get(VOTERS, ()))
        if servers := filed.started.get(BOOTSTRAP_SERVERS):
            disk.pod, disk.hosts = name, frozenset(server.rpartition(":")[0] for server in servers)
        self.running[ordinal] = filed
        return None

    def _elect(self):
        voters = next((self.disks[ordinal].voters or THREE for ordinal in self.running), THREE)
        present = voters & self.running.keys()
        if 2 * sum(not self.disks[ordinal].caught_up for ordinal in present) > len(voters):
            self.elections_without_data += 1
        if 2 * len(present) <= len(voters):
            return set()
        for ordinal in self.running:
            self.disks[ordinal].caught_up = True
        return set(self.running)


def scaled_to_four(**options):
    site = Site(**options).settle()
    site.replicas = 4
    return site.settle()


@pytest.mark.parametrize("has_probes", [True, False])
def test_a_new_cluster_boots_and_grows_with_no_alarm_and_leaves_no_permit(has_probes):
    site = scaled_to_four(has_probes=has_probes)

    assert (len(site.running), site.planned.problems, site.events) == (4, [], [])
    assert PERMITS_FILE not in site.files


def test_a_combined_pool_with_declared_listeners_grows_by_a_plain_broker():
    listeners = ("PLAINTEXT://:9092", "CONTROLLER://:9093", "SSL://:9094")
    protocols = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL"
    site = Site()
    site.manifest = cluster({"listeners": list(listeners), "listener.security.protocol.map": protocols})
    site.settle().replicas = 4

    found = [items(listeners) for listeners in site.settle().values("listeners")]

    assert found == [listeners] * 3 + [("PLAINTEXT://:9092", "SSL://:9094")]
    assert said(site.planned) == []


def test_two_clusters_of_one_name_get_different_ids():
    assert Site(uid="here").settle().ledger.cluster_id != Site(uid="there").settle().ledger.cluster_id


@pytest.mark.parametrize("has_probes", [True, False])
@pytest.mark.parametrize("uid", ["first", "another"])
@pytest.mark.parametrize("kraft_version", [0, 1])
def test_the_fourth_node_is_no_voter_after_a_restore(uid, has_probes, kraft_version):
    site = scaled_to_four(has_probes=has_probes, kraft_version=kraft_version)
    before = site.files
    site.stop(0, 1, 2, 3)

    restored = Site(4, site.disks, uid, has_probes, kraft_version).settle()

    assert (restored.files, restored.planned.problems) == (before, [])
    assert restored.values("process.roles")[3] == ("broker",)


def test_our_defaults_stay_those_of_the_first_boot_after_a_restore():
    disks = {ordinal: Disk("old", frozenset({0})) for ordinal in range(3)}

    assert Site(3, disks).settle().values("default.replication.factor") == [1, 1, 1]


def test_a_quorum_that_is_not_static_stays_so():
    site = Site(3, {ordinal: Disk("old", frozenset()) for ordinal in THREE}).settle()

    assert site.values(VOTERS) == [None] * 3
    assert site.values(BOOTSTRAP_SERVERS)[0][0] == "orders-0.orders.shop.svc:9093"


@pytest.mark.parametrize(("pod", "namespace"), [("orders", "live"), ("live", "shop")])
def test_a_copy_of_a_dynamic_quorum_does_not_start_beside_the_original(pod, namespace):
    hosts = frozenset(f"{pod}-{ordinal}.{pod}.{namespace}.svc" for ordinal in THREE)
    disks = {ordinal: Disk("old", frozenset(), True, f"{pod}-{ordinal}", hosts) for ordinal in THREE}

    site = Site(3, disks).settle()

    assert f"has the volume of {pod}-0 in the namespace {namespace}" in site.stall("VolumeMismatch")
    assert site.running == {}


def test_the_founders_of_a_dynamic_quorum_keep_their_listener_until_it_has_met():
    site = Site(kraft_version=1)
    site.step()
    site.step()
    site.running, site._start = {}, lambda *_: Volume(empty_token="waits")
    site.manifest = replace(cluster({"controller.listener.names": "QUORUM"}), uid="first")

    assert "the first voters know each other by the listener CONTROLLER" in site.settle().stall(
        "InvalidConfig"
    )


@pytest.mark.parametrize("kraft_version", [0, 1])
def test_brokers_that_are_out_of_reach_when_our_objects_are_lost_keep_their_quorum(kraft_version):
    site = scaled_to_four(kraft_version=kraft_version)
    before, site.reachable = site.files, False
    site.manifest = replace(site.manifest, uid="another")
    site.lose_our_objects()
    assert site.settle().ledger.cluster_id is None

    site.reachable = True

    assert site.settle().files == before


def fluxmq_after_a_loss(volumes):
    """The ledger after two passes without our objects. The pods that have no volume here are ready."""
    read = read_cluster(replace(cluster(engine="fluxmq", version="0.52"), uid="another"))
    owners = {"orders": StatefulSet("orders", "orders", "orders", range(3), mounted=MOUNTED, template="t")}
    logs = {f"orders-{ordinal}": LogReading(volume=volume) for ordinal, volume in enumerate(volumes)}
    pods = {
        name: Pod(name, "orders", name, "1", NOW, mounted=MOUNTED, running=True, ready=name not in logs)
        for name in ("orders-0", "orders-1", "orders-2")
    }
    seen = Observation(NOW, StatefulSets(owners), pods, logs=logs, queues={})
    return plan(read, [], plan(read, [], Ledger(), seen).actions.ledger, seen).actions.ledger


def test_a_volume_with_data_that_is_heard_in_the_first_pass_is_no_first_boot():
    ledger = fluxmq_after_a_loss([Volume(), Volume(empty_token="a"), Volume(empty_token="b")])

    assert permits(ledger, "main") == ""
    assert ledger.booted


def test_a_volume_that_names_no_cluster_gives_no_new_id_to_brokers_that_still_run():
    assert fluxmq_after_a_loss([Volume()]).cluster_id is None
    assert fluxmq_after_a_loss([Volume()] * 3).cluster_id


def test_files_that_are_on_hold_are_not_taken_for_the_truth():
    site = Site(4, {ordinal: Disk("old", THREE) for ordinal in range(4)})
    site.step()
    site.ledger = Ledger()

    assert site.settle().ledger.bootstrap.members == ("orders-0", "orders-1", "orders-2")


def test_a_first_boot_waits_for_a_voter_that_may_have_the_only_volume():
    site = Site(3, {2: Disk("old", THREE)})
    site.unscheduled = {2}
    assert site.settle().running == {}

    site.unscheduled = set()

    assert "orders-0, orders-1 came back empty" in site.settle().stall("EmptyVolume")
    assert (site.ledger.cluster_id, site.elections_without_data) == ("old", 0)


@pytest.mark.parametrize("kraft_version", [0, 1])
def test_a_restore_needs_only_a_majority_of_its_voters(kraft_version):
    site = Site(3, Site(kraft_version=kraft_version).settle().disks)
    site.unscheduled = {2}

    assert sorted(site.settle().running) == [0, 1]


def test_a_restore_with_too_few_controllers_says_which_are_missing():
    site = Site(1, {0: Disk("old", THREE)}).settle()

    assert "voters have the ids 0, 1, 2, but no controller has the id 1, 2" in site.stall("VolumeMismatch")
    assert site.running == {}


def test_a_volume_of_another_cluster_keeps_only_its_own_node_down():
    site = Site(3, {0: Disk("stray", THREE), 1: Disk("old", THREE), 2: Disk("old", THREE)}).settle()

    assert "orders-0 has a volume of the cluster stray, not of old" in site.stall("VolumeMismatch")
    assert sorted(site.running) == [1, 2]


@pytest.mark.parametrize("reachable", [True, False])
@pytest.mark.parametrize("ordinal", [1, 3], ids=["a voter", "a plain broker"])
def test_a_replaced_disk_is_reported_and_rejoins(ordinal, reachable):
    site = scaled_to_four()
    site.reachable = reachable
    site.stop(ordinal, wiped=True)

    site.step()
    assert f"BrokerUnreachable: orders-{ordinal} came back with an empty volume" in said(site.planned)

    assert len(site.settle().running) == 4
    caught_up = [f"orders-{ordinal} has caught up on its new volume"] * reachable
    assert site.events == [f"orders-{ordinal} came back with an empty volume", *caught_up]


def test_an_empty_voter_waits_until_the_others_have_a_quorum():
    site = Site().settle()
    site.stop(0)
    site.unscheduled = {0}
    site.stop(1, wiped=True)
    assert sorted(site.settle().running) == [2]

    site.unscheduled = set()

    assert site.settle().planned.problems == []


@pytest.mark.parametrize(("size", "lost"), [(3, (1, 2)), (5, (0, 1, 2, 3)), (2, (0,))])
def test_a_lost_majority_takes_an_approval_and_never_elects_without_the_survivor(size, lost):
    site = Site(size).settle()
    site.elections_without_data = 0
    site.stop(*lost, wiped=True)
    site.manifest = replace(site.manifest, annotations={FORMAT_ANNOTATION: "a guess"})
    assert "which leaves the quorum no majority" in site.settle().stall("EmptyVolume")
    assert len(site.running) == size - len(lost)

    site.approve()

    assert (site.settle().planned.problems, site.elections_without_data) == ([], 0)

    site.stop(*lost, wiped=True)
    assert site.settle().stall("EmptyVolume"), "the approval must not serve for a later loss"


@pytest.mark.parametrize("has_probes", [True, False])
def test_approved_voters_do_not_elect_each_other_while_the_survivor_is_away(has_probes):
    site = Site(has_probes=has_probes).settle()
    site.elections_without_data, site.unscheduled = 0, {0}
    site.stop(0)
    site.stop(1, 2, wiped=True)
    site.settle().approve()
    assert sorted(site.settle().running) == [1]

    site.unscheduled = set()

    assert (len(site.settle().running), site.elections_without_data) == (3, 0)


@pytest.mark.parametrize("with_ledger", [True, False])
def test_voters_that_are_all_empty_stay_down(with_ledger):
    site = scaled_to_four()
    site.stop(0, 1, 2, wiped=True)
    site.stop(3)
    if not with_ledger:
        site.lose_our_objects()

    assert "every voter came back with an empty volume" in site.settle().stall("EmptyVolume")
    assert list(site.disks) == [3]


def test_with_the_volumes_and_our_objects_gone_a_new_cluster_boots():
    site = Site().settle()
    site.stop(0, 1, 2, wiped=True)
    site.settle().lose_our_objects()

    assert site.settle().planned.problems == []


def test_only_volumes_with_data_start_on_an_unlimited_retention_until_it_is_judged():
    first = Site().settle()
    assert "log.retention.ms" not in first.running[0].started

    again = Site(disks=first.disks, uid="second")
    again.manifest = replace(cluster({"log.retention.ms": 30_000}), uid="second")
    again.losses = [Loss("pay", 1, 1000)]
    assert [report.effective["log.retention.ms"] for report in again.settle().running.values()] == [-1] * 3
    assert said(again.planned)[0].startswith("WouldDiscard: log.retention.ms -1 -> 30s")
