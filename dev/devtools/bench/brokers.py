"""Kafka, asked directly over open connections: the quickest way to change it and to see a change."""

import asyncio
import itertools
from collections.abc import Sequence
from functools import partial

from kafka.protocol.admin import (
    CreateTopicsRequest,
    DescribeConfigsRequest,
    IncrementalAlterConfigsRequest,
)
from kafka.protocol.metadata import MetadataRequest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.queues import writing
from brokerconfig.engines.kafka.admin.queues.arrival import LAST_POLL
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, Reply
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import QueueChange
from brokerconfig.engines.targets import BrokerLogin, Credentials
from brokerconfig.resources.controller.scheduler import BATCH_SIZE
from devtools.bench.api import Api, until

PORT, _LOGIN_PORT = 9092, 9096
TOPIC, BROKER = 2, 4
_POLL = 0.003
_AT_ONCE = 1000


class Brokers:
    def __init__(self, api: Api, namespace: str, login: BrokerLogin | None = None) -> None:
        self._endpoint = partial(
            Endpoint, port=_LOGIN_PORT if login else PORT, credentials=Credentials(login=login)
        )
        self._api = api
        self._namespace = namespace
        self.connections: dict[int, KafkaConnection] = {}
        self.pods: dict[int, str] = {}
        self._for_alters: KafkaConnection | None = None
        """Kafka answers a connection's requests in order, so the polls would wait for an alter on theirs."""

    async def find(self) -> None:
        """Again after a roll, since a new pod has a new address."""
        self.close()
        pods = await self._api.items(f"/api/v1/namespaces/{self._namespace}/pods")
        addresses = {pod["metadata"]["name"]: pod["status"].get("podIP") for pod in pods}
        for address in filter(None, addresses.values()):
            first = KafkaConnection(self._endpoint(address))
            try:
                known = (await first.call(MetadataRequest, topics=[])).brokers
            except UnreachableError:
                continue  # a controller, or a broker that is starting
            finally:
                first.close()
            self.pods = dict(sorted((broker.node_id, broker.host.partition(".")[0]) for broker in known))
            self.connections = {
                id: KafkaConnection(self._endpoint(addresses.get(pod) or address))
                for id, pod in self.pods.items()
            }
            self._for_alters = KafkaConnection(self._endpoint(address))
            return
        raise UnreachableError("no broker answers")

    def close(self) -> None:
        for connection in filter(None, (*self.connections.values(), self._for_alters)):
            connection.close()

    @property
    def any(self) -> KafkaConnection:
        return next(iter(self.connections.values()))

    async def set_for_all(self, key: str, value: object) -> None:
        resources = [(BROKER, "", [(key, 0, str(value))])]
        assert self._for_alters
        reply = await self._for_alters.call(
            IncrementalAlterConfigsRequest, resources=resources, validate_only=False
        )
        _require_success(reply.responses)

    async def until_all_report(self, key: str, value: object) -> None:
        async def reports(id: int) -> bool:
            reply = await self.connections[id].call(
                DescribeConfigsRequest, resources=[(BROKER, str(id), [key])]
            )
            return [config.value for config in reply.results[0].configs] == [str(value)]

        await asyncio.gather(
            *(until(f"{key} on broker {id}", partial(reports, id), _POLL) for id in self.connections)
        )

    async def topic_values(self, topics: Sequence[str], key: str) -> list[str]:
        values = []
        for start in range(0, len(topics), _AT_ONCE):
            resources = [(TOPIC, name, [key]) for name in topics[start : start + _AT_ONCE]]
            reply = await self.any.call(DescribeConfigsRequest, resources=resources)
            values += [config.value for result in reply.results for config in result.configs]
        return values

    async def write_topics(self, names: Sequence[str], key: str, value: int, create: bool) -> None:
        """In the operator's batches, each with a read-back."""
        count, every = 1 if create else None, _POLL if len(names) == 1 else LAST_POLL
        for start in range(0, len(names), BATCH_SIZE):
            some = names[start : start + BATCH_SIZE]
            changes = [
                QueueChange(name, create, partitions=count, replicas=count, values={key: value})
                for name in some
            ]
            if refusals := await writing.write(self.any, changes):
                raise RuntimeError(f"Kafka refuses: {refusals.popitem()}")
            for asked in (some[-1:], some):
                await until("the topics", partial(self._all_have, asked, key, value), every)

    async def _all_have(self, topics: Sequence[str], key: str, value: int) -> bool:
        return await self.topic_values(topics, key) == [str(value)] * len(topics)

    async def create_topic(self, name: str, partitions: int) -> None:
        topics: list[tuple[object, ...]] = [(name, partitions, 3, [], [])]
        reply = await self.any.call(CreateTopicsRequest, topics=topics, timeout_ms=8000, validate_only=False)
        _require_success(reply.topics)

    async def in_sync_everywhere(self, asking: int) -> set[int]:
        """The brokers that, in the view of this one, are in sync for all that they hold."""
        topics = (await self.connections[asking].call(MetadataRequest, topics=None)).topics
        partitions = list(itertools.chain.from_iterable(topic.partitions for topic in topics))
        behind = {
            id for partition in partitions for id in partition.replica_nodes if id not in partition.isr_nodes
        }
        return {id for partition in partitions for id in partition.replica_nodes} - behind


def _require_success(results: Sequence[Reply]) -> None:
    if failed := [result for result in results if result.error_code]:
        raise RuntimeError(f"Kafka refuses: {failed[0]}")
