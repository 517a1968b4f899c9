"""What holds for every engine. An engine's test class inherits these tests, and gives them `cluster`."""

import json
import time

from devtools.waiting import wait_for


class Contract:
    typo: tuple[str, str]
    """A slip, and the key that was meant."""
    number_key: str
    live_edit: dict[str, object]
    restart_edit: tuple[str, object, str]
    """A key, a new value, and how that change is shown."""
    crashing_edit: tuple[str, object, str]
    """A key, a value that only a starting broker can refuse, and what it then says."""

    def before_the_roll(self, cluster):
        """Returns a check of the order in which the pods restarted, and of what the roll leaves behind."""
        raise NotImplementedError

    def test_a_mistake_is_refused_and_changes_nothing(self, cluster):
        before = cluster.namespace.get(cluster.reference)["spec"]
        patch = json.dumps({"spec": {"config": {self.typo[0]: 16, self.number_key: "soon"}}})

        answer = cluster.kubectl("patch", cluster.reference, "--type=merge", "--patch", patch, check=False)

        assert answer.returncode == 1
        assert f"did you mean {self.typo[1]}?" in answer.stderr
        assert f"spec.config.{self.number_key}: must be" in answer.stderr
        assert cluster.namespace.get(cluster.reference)["spec"] == before

    def test_a_topic_is_created_grown_and_deleted(self, cluster):
        for partitions in (2, 5):
            cluster.policy("journal", partitions=partitions, deletionPolicy="Delete")
            cluster.await_applied("queuepolicy/journal")
            assert cluster.partitions_of("journal") == partitions

        cluster.kubectl("delete", "queuepolicy/journal", "--timeout=120s")

        assert cluster.partitions_of("journal") is None

    def test_a_restart_key_restarts_each_broker_once_and_nothing_acknowledged_is_lost(self, cluster):
        key, new, shown = self.restart_edit
        check = self.before_the_roll(cluster)

        with cluster.watching_restarts() as restarted:
            answer = cluster.configure({key: new})

        assert f"restart: {key} {shown} ({len(cluster.brokers)} brokers)" in answer.stderr
        assert sorted(restarted) == cluster.brokers
        assert cluster.running_values(key) == [json.dumps(new)] * len(cluster.brokers)
        check(restarted)
        cluster.assert_nothing_lost()

    def test_a_crashing_value_is_rolled_back_on_one_broker_and_reverting_heals(self, cluster):
        key, value, complaint = self.crashing_edit

        def all_are_back():
            states = {
                broker["state"] for broker in cluster.status()["brokers"] if broker["name"] in cluster.brokers
            }
            return states == {"RestartPending"}

        with cluster.watching_restarts() as restarted:
            cluster.patch(config={key: value})
            stalled = cluster.await_condition("Stalled", "RolledBack")
            wait_for("all brokers to be back", all_are_back, 180, 0.5)
            cluster.configure({key: None})

        assert len(restarted) == 2
        assert len(set(restarted)) == 1
        assert restarted[0] in stalled["message"]
        assert complaint in stalled["message"]
        cluster.assert_nothing_lost()

    def test_a_deleted_config_map_is_rebuilt(self, cluster):
        before = cluster.files()

        cluster.kubectl("delete", "configmaps", f"--selector=brokerconfig.dev/cluster={cluster.release.name}")

        wait_for("the same files", lambda: cluster.files() == before)

    def test_losing_the_ledger_restarts_nobody_and_changes_no_file(self, cluster):
        files = cluster.files()

        with cluster.watching_restarts() as restarted:
            cluster.kubectl("delete", "secret", "orders-state")
            cluster.patch(drift={"interval": "2s"})
            cluster.await_applied()

        assert restarted == []
        assert cluster.files() == files
        labels = cluster.namespace.get("secret/orders-state")["metadata"]["labels"]
        assert labels == {"brokerconfig.dev/cluster": "orders"}

    def test_a_steady_state_writes_nothing(self, cluster):
        def passes():
            return cluster.operator_calls().count(("get", "secrets"))

        def writes():
            return [call for call in cluster.operator_calls() if call[0] != "get"], cluster.updates_received()

        cluster.patch(drift={"interval": "1s"})
        cluster.await_applied(cluster.override("steady", {"brokers": cluster.brokers[:1]}, self.live_edit))
        cluster.await_applied()
        cluster.policy("steady")
        cluster.await_applied("queuepolicy/steady")
        # The Event and the ledger's entry of the last change follow its status.
        wait_for(
            "its Event", lambda: any("steady" in text for text in cluster.event_messages("QueueCreated"))
        )
        first = passes()
        wait_for("a few more passes", lambda: passes() > first + 8)
        before, started = writes(), time.monotonic()

        wait_for("many more", lambda: time.monotonic() - started > 15 and passes() > first + 30, interval=1)

        assert all(before)
        after, events = writes(), cluster.kubectl("get", "events", "--sort-by=.lastTimestamp").stdout
        assert after == before, (
            f"it wrote {after[0][len(before[0]) :]}, and the last Events are {events[-2000:]}"
        )
