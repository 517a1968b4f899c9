"""Random edits with random faults on top, on real brokers under a producer."""

import itertools
import os
import random
import time
from collections import Counter

import pytest

from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import IDLE_KEY, kafka_namespace
from tests.e2e.kafka.conftest import VALUES

MINUTES = float(os.environ.get("SOAK_MINUTES", 30))
SEED = int(os.environ.get("SOAK_SEED", 1))


class Chaos:
    def __init__(self, kafka, rng):
        self.kafka, self.rng = kafka, rng
        self._intervals = itertools.count(2000)
        self.wanted = {"num.io.threads": 8, "message.max.bytes": 1_000_000, IDLE_KEY: 600_000}

    def edit_live_keys(self):
        self._edit(
            {"num.io.threads": self.rng.randint(2, 40), "message.max.bytes": self.rng.randint(10**6, 10**7)}
        )

    def edit_a_restart_key(self):
        self._edit({IDLE_KEY: self.rng.randint(700_000, 900_000)})
        self.kafka.await_condition("Reconciling", "Restarting")

    def try_a_crashing_value(self):
        self.kafka.patch(config={"replica.selector.class": "no.Such"})
        self.kafka.await_condition("Stalled", "RolledBack")
        self.kafka.patch(config={"replica.selector.class": None})
        # So that the same revision is tried again in a later round.
        self.kafka.annotate("retry", time.monotonic_ns())

    def drift(self):
        self.kafka.alter_by_hand(
            f"--entity-name={self.rng.randrange(3)}", "--add-config=message.max.bytes=5000"
        )

    def cut_a_broker_off(self):
        pod = self._pod()
        with self.kafka.cut_off(pod):
            self.kafka.await_condition("Reconciling", "BrokerUnreachable")

    def kill_the_operator(self):
        def operator(*words):
            return self.kafka.namespace.sandbox.run("kubectl", "--namespace=brokerconfig", *words).stdout

        operator("delete", "pods", "--all", "--force")
        # The old processes answer for a moment more, so admission alone does not show that it is back.
        wait_for("new operator pods", lambda: operator("get", "pods").count(" 1/1 ") == 2, interval=1)
        wait_for("admission", lambda: self._dry_run().returncode == 0, interval=1)

    def delete_a_pod(self):
        self.kafka.kubectl("delete", "pod", self._pod(), "--ignore-not-found", "--wait=false")

    def kill_a_broker(self):
        # Not --force, which would let the next pod start while this one still has the volume.
        self.kafka.kubectl("delete", "pod", self._pod(), "--ignore-not-found", "--grace-period=1")

    def delete_the_config_map(self):
        self.kafka.kubectl("delete", "configmap/orders-main-config", "--ignore-not-found")

    def delete_the_ledger(self):
        self.kafka.kubectl("delete", "secret/orders-state", "--ignore-not-found")

    def converge(self):
        # A new generation, so that Applied cannot be left over from before the faults.
        self.kafka.patch(drift={"interval": f"{next(self._intervals)}ms"})
        self.kafka.await_applied(timeout=600)
        reported = self.kafka.tools.all_broker_configs()
        expected = {key: str(value) for key, value in {**self.wanted, "min.insync.replicas": 2}.items()}
        running = {
            broker: {key: configs[key].value for key in expected} for broker, configs in reported.items()
        }
        assert running == dict.fromkeys(range(3), expected)
        self.kafka.traffic.await_progress()

    def _edit(self, config):
        self.wanted |= config
        self.kafka.patch(config=self.wanted)

    def _pod(self):
        return f"orders-{self.rng.randrange(3)}"

    def _dry_run(self):
        patch = ("--type=merge", '--patch={"spec": {"suspend": true}}', "--dry-run=server")
        return self.kafka.kubectl("patch", self.kafka.reference, *patch, check=False)


OPENINGS = [
    Chaos.edit_live_keys,
    *[Chaos.edit_a_restart_key] * 2,
    Chaos.try_a_crashing_value,
    Chaos.drift,
    Chaos.cut_a_broker_off,
]
FAULTS = [
    Chaos.edit_live_keys,
    Chaos.kill_the_operator,
    Chaos.delete_a_pod,
    Chaos.kill_a_broker,
    Chaos.delete_the_config_map,
    Chaos.delete_the_ledger,
]


@pytest.mark.timeout(MINUTES * 60 + 1800)
def test_random_faults_lose_nothing_and_the_brokers_always_end_on_the_spec(sandbox, capsys):  # noqa: F811
    rng, done = random.Random(SEED), Counter()
    with kafka_namespace(sandbox, "soak") as kafka:
        kafka.release.helm(VALUES, "--wait")
        kafka.tools.start()
        kafka.start_traffic()
        chaos = Chaos(kafka, rng)
        chaos.edit_live_keys()
        chaos.converge()

        deadline = time.monotonic() + MINUTES * 60
        while time.monotonic() < deadline:
            steps = [rng.choice(OPENINGS), *rng.sample(FAULTS, rng.randint(1, 2))]
            with capsys.disabled():
                print(f"\nround {done['rounds'] + 1}: {', '.join(step.__name__ for step in steps)}", end="")
            for step in steps:
                step(chaos)
            chaos.converge()
            done.update(["rounds", *(step.__name__ for step in steps)])
        tally = kafka.traffic.tally()

    with capsys.disabled():
        print(f"\nseed {SEED}, {MINUTES:g} minutes: {dict(done)}\n{tally}")
    assert tally.acknowledged > 0
    assert tally.lost == 0
