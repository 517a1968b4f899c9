import json

from devtools.waiting import wait_for
from tests.apiserver.external.attached import HOME
from tests.unit.cli.calling import call, call_json


def test_the_plan_of_a_drain_comes_true(attached, kafka, tmp_path):
    kafka.create("planned", on=[[3, 1], [1, 2], [1, 3]])
    kafka.produce("planned", megabytes=2)
    body = attached.get()
    del body["status"]
    body["spec"]["drain"] = ["3"]
    (tmp_path / "edit.json").write_text(json.dumps(body))

    code, report = call_json("plan", tmp_path / "edit.json", "--bootstrap", kafka.bootstrap)
    moves = report["clusters"][0]["moves"]
    assert (code, moves["bytes"] // 2**20) == (1, 2)
    assert [broker["after"]["replicas"] for broker in moves["brokers"]] == [3, 3, 0]
    planned = {(move["queue"], move["partition"]): move["after"] for move in moves["partitions"]}
    expected = kafka.placement() | planned

    assert "moves: drains broker 3" in attached.edit(drain=[3]).stderr
    attached.until("Applied")
    assert kafka.placement() == expected


def test_a_rebalance_is_previewed_requested_and_cancelled(attached, kafka, api_server):
    def rebalance(*flags):
        place = f"--kubeconfig={api_server.kubeconfig}", f"--namespace={HOME}"
        return call("rebalance", attached.name, *place, *flags)

    kafka.create("uneven", on=[[2, 1]] * 4)
    attached.edit(rollout={"approval": "Manual"})
    attached.until("Applied")
    before = kafka.placement()

    assert "the moves are not listed: add --bootstrap" in rebalance("--dry-run").stdout
    preview = rebalance("--dry-run", "--bootstrap", kafka.bootstrap)
    assert (preview.exit_code, "moves: 2 partitions to move" in preview.stdout) == (1, True), preview.stdout
    assert "nothing to cancel" in rebalance("--cancel").stdout

    assert "a rebalance is requested, and waits for approval" in rebalance().stdout
    attached.until("AwaitingApproval")
    assert "the rebalance is cancelled" in rebalance("--cancel").stdout
    attached.until("Applied")
    assert kafka.placement() == before

    attached.edit(rollout=None)
    rebalance()
    wait_for("the rebalance", lambda: attached.get()["status"].get("rebalanced"))
    assert kafka.replica_counts() == {1: 4, 2: 2, 3: 2}
    again = rebalance("--dry-run", "--bootstrap", kafka.bootstrap)
    assert (again.exit_code, "moves: no replica moves" in again.stdout) == (0, True), again.stdout
