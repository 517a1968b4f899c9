"""Edits that would lose messages or stop the cluster. Both the stand-ins and the real brokers get these."""

import base64
import json

from devtools.waiting import wait_for
from tests.e2e.fluxmq.cluster import PODS

DAY = 86400 * 10**9
PATIENCE = 90


class SafeByDefault:
    def test_a_slipped_unit_is_held_until_its_token_and_a_harmless_age_is_not(self, flux):
        def ages():
            return {flux.stored(pod, "invoices")["Retention"]["RetentionTime"] for pod in PODS}

        policy = "queuepolicy/invoices"
        flux.policy("invoices", retention={"maxAge": "30d"})
        flux.await_applied(policy, PATIENCE)
        flux.call(PODS[1], "CreateConsumerGroup", queueName="invoices", groupId="billing")
        for number, pod in enumerate([PODS[0], PODS[1], PODS[1]]):
            value = base64.b64encode(b"%d" % number).decode()
            flux.call(pod, "Append", queueName="$queue/invoices/x", value=value)

        flux.policy("invoices", retention={"maxAge": "1d"})
        flux.await_applied(policy, PATIENCE)
        assert ages() == {DAY}

        flux.policy("invoices", retention={"maxAge": "30s"}, config={"type": "stream"})
        flux.await_condition("Stalled", "WouldDiscard", reference=policy)
        held = flux.namespace.get(policy)["status"]["discard"]
        assert (held["messages"], held["unread"], held["groups"]) == (3, 2, ["billing"])
        flux.await_applied(timeout=PATIENCE)
        assert (ages(), flux.records("invoices")) == ({DAY}, {0, 1, 2})
        assert not any("stream" in flux.file_of(pod) for pod in PODS)

        flux.policy("invoices", retention={"maxAge": "30s"})
        token = wait_for(
            "the token of the age alone",
            lambda: {flux.namespace.get(policy)["status"].get("discard", held)["token"]} - {held["token"]},
        ).pop()
        assert ages() == {DAY}
        flux.kubectl("annotate", policy, f"brokerconfig.dev/discard={token}")
        flux.await_applied(policy, PATIENCE)
        assert ages() == {30 * 10**9}
        flux.kubectl("delete", policy)

    def test_a_limit_that_stops_clients_reaches_one_node_and_is_taken_back(self, flux):
        def limited():
            return [pod for pod in PODS if "burst: 1\n" in flux.file_of(pod)]

        with flux.watching_restarts() as restarted:
            flux.patch(config={"ratelimit": {"enabled": True, "message": {"rate": 0.001, "burst": 1}}})
            assert len(wait_for("a node to try it", limited)) == 1
            flux.await_condition("Stalled", "RolledBack", saying="refuses a publish")
            assert not limited()
            flux.patch(config={"ratelimit": {"message": {"rate": 500, "burst": 50}}})
            flux.await_applied(timeout=PATIENCE)
            assert all("burst: 50\n" in flux.file_of(pod) for pod in PODS)
            flux.configure({"ratelimit": None})
        assert not restarted

    def test_a_suspended_cluster_gets_no_reload_though_its_file_is_edited(self, flux):
        def reloads():
            return [flux.kubectl("logs", pod).stdout.count("config reload") for pod in PODS]

        def copy():
            return flux.inside(PODS[0], "cat", "/tmp/brokerconfig/fluxmq.yaml")

        flux.patch(suspend=True, config={"log.level": "debug"})
        flux.await_condition("Applied", "Suspended", status="False")
        before = reloads()
        edit = {"data": {f"{PODS[0]}.yaml": f"ratelimit: {{enabled: true}}\n{flux.file_of(PODS[0])}"}}
        flux.kubectl("patch", "configmap", "orders-main-config", "--patch", json.dumps(edit))
        flux.kubectl("annotate", "--overwrite", "pod", PODS[0], "refreshed=by-hand")
        wait_for("the edit to reach the pod", lambda: "ratelimit" in copy())
        flux.patch(config={"log.level": None})
        flux.await_applied(timeout=PATIENCE)
        assert reloads() == before

        flux.patch(suspend=None)
        wait_for("the edit to be undone", lambda: "ratelimit" not in flux.file_of(PODS[0]))
        flux.kubectl("annotate", "pod", PODS[0], "refreshed-")
        wait_for("the file to reach the pod", lambda: "ratelimit" not in copy())
        flux.await_applied(timeout=PATIENCE)
