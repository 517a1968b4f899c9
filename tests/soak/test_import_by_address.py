"""`import` and `plan` by address, on clusters that no other test has. It needs no sandbox."""

import asyncio
import contextlib

import yaml
from kafka.protocol.admin import AlterClientQuotasRequest, AlterPartitionReassignmentsRequest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from devtools.waiting import wait_for
from tests.apiserver.external.plain_kafka import FIRST, HOST, plain_kafka
from tests.apiserver.external.strimzi import strimzi_broker
from tests.unit.cli.calling import body, call, call_json, stream

BACKOFF = "log.cleaner.backoff.ms"


async def call_once(port, request, **fields):
    with contextlib.closing(KafkaConnection(Endpoint(HOST, port))) as connection:
        await connection.call(request, **fields)


def imported(address):
    done = call("import", "--bootstrap", address, "--name=orders")
    assert call("plan", "-", "--bootstrap", address, input=done.stdout).stdout.endswith("Plan: no changes\n")
    return {found["metadata"]["name"]: found for found in yaml.safe_load_all(done.stdout)}, done.stderr


def test_uneven_replicas_and_a_broker_that_is_down(tmp_path):
    with plain_kafka(tmp_path, "4.3", ids=(FIRST, 2)) as cluster:
        cluster.create("uneven", on=((FIRST,), (FIRST,)))
        cluster.create("pair", on=((FIRST, 2),))
        cluster.call(
            AlterPartitionReassignmentsRequest, timeout_ms=8000, topics=[("uneven", [(1, [FIRST, 2])])]
        )
        wait_for("the move", lambda: "differ between" in imported(cluster.bootstrap)[1])
        cluster.set_on_broker(FIRST, BACKOFF, "20000")
        bodies, _ = imported(cluster.bootstrap)
        assert ("replicas" in bodies["uneven"]["spec"], bodies["pair"]["spec"]["replicas"]) == (False, 2)

        bodies["uneven"]["spec"]["replicas"] = 2
        said = call("plan", "-", "--bootstrap", cluster.bootstrap, input=stream(*bodies.values())).stdout
        assert "  live: replicas 1 -> 2 (queue uneven, copied under a throttle)\n" in said
        assert said.endswith("Plan: 1 live change\n")

        cluster.stop(2)
        without, report = imported(cluster.bootstrap)
        assert "broker 2 cannot be read" in report and "config" not in without["orders"]["spec"]
        assert set(without) == {"orders", "pair", "uneven"}
        code, plan = call_json("plan", "-", "--bootstrap", cluster.bootstrap, input=stream(bodies["orders"]))
        assert code == 1 and "broker 2 were not compared" in plan["clusters"][0]["unknown"][0]


def test_nothing_is_imported_that_strimzi_would_overwrite(tmp_path):
    with strimzi_broker(tmp_path) as (port,):
        entries = [
            ([(kind, "pay")], [("producer_byte_rate", 1024.0, False)]) for kind in ("user", "client-id")
        ]
        asyncio.run(call_once(port, AlterClientQuotasRequest, entries=entries))
        wait_for("the quotas", lambda: "orders-clientid-pay" in imported(f"{HOST}:{port}")[0])
        bodies, report = imported(f"{HOST}:{port}")
        assert set(bodies) == {"orders", "orders-clientid-pay"} and "config" not in bodies["orders"]["spec"]
        assert "Strimzi undoes them" in report and "Strimzi's User Operator" in report

        bodies["orders"]["spec"]["config"] = {BACKOFF: 20_000}
        policy = body("QueuePolicy", "pay", {"clusterRef": {"name": "orders"}})
        code, plan = call_json(
            "plan", "-", f"--bootstrap={HOST}:{port}", input=stream(*bodies.values(), policy)
        )
        (found,) = plan["clusters"]
        assert (code, found["live"], found["stalls"][0]["reason"]) == (1, [], "Unsupported")
        assert "another operator runs this cluster" in found["unknown"][0]
