"""Prints a JSON line whenever a broker reports other leaders, ISRs or stale names.

It runs on the sandbox's network and dials the pods' addresses, so that stale DNS hides nothing from it.
Its lookups keep the DNS cache filled, as those of a cluster's many clients do.
"""

import asyncio
import contextlib
import json
import os
import socket
import sys
import time
from pathlib import Path

from kafka.protocol.metadata import MetadataRequest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.observations import UnreachableError
from devtools.bench.api import Api


async def watch(namespace):
    last = {}
    async with Api.connect(Path(os.environ["KUBECONFIG"])) as api:
        while True:
            for pod in await api.items(f"/api/v1/namespaces/{namespace}/pods"):
                name, address = pod["metadata"]["name"], pod["status"].get("podIP")
                if address and name.startswith("orders-") and "deletionTimestamp" not in pod["metadata"]:
                    is_stale = look_up(f"{name}.orders.{namespace}.svc.cluster.local.") != address
                    with contextlib.suppress(UnreachableError):
                        seen = {"pod": name, "partitions": await partitions(address), "stale": is_stale}
                        if seen != last.get(name):
                            print(json.dumps({"at": time.strftime("%T"), **seen}), flush=True)
                        last[name] = seen
            await asyncio.sleep(0.5)


def look_up(name):
    with contextlib.suppress(socket.gaierror):
        return socket.gethostbyname(name)


async def partitions(address):
    with contextlib.closing(KafkaConnection(Endpoint(address, 9092))) as connection:
        reply = await connection.call(MetadataRequest, patience=1, topics=None)
    return {
        f"{topic.name}-{partition.partition_index}": [partition.leader_id, sorted(partition.isr_nodes)]
        for topic in reply.topics
        for partition in topic.partitions
    }


if __name__ == "__main__":
    asyncio.run(watch(sys.argv[1]))
