"""Stand-ins for idle Kafka nodes. They speak the wire protocol, with a real broker's whole key list."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kafka.protocol import admin, metadata

from brokerconfig.engines import properties
from brokerconfig.engines.kafka.admin.describing import ConfigSource
from brokerconfig.engines.kafka.admin.surveying import UNKNOWN_TOPIC
from brokerconfig.engines.kafka.admin.wire import Reply
from devtools.bench.brokers import BROKER, PORT

_DEFAULT = 5
_NODES = range(3)
_SERVED = {
    request.API_KEY: (request, response)
    for request, response in (
        (metadata.ApiVersionsRequest, metadata.ApiVersionsResponse),
        (metadata.MetadataRequest, metadata.MetadataResponse),
        (admin.DescribeClusterRequest, admin.DescribeClusterResponse),
        (admin.DescribeConfigsRequest, admin.DescribeConfigsResponse),
        (admin.DescribeQuorumRequest, admin.DescribeQuorumResponse),
        (admin.DescribeTopicPartitionsRequest, admin.DescribeTopicPartitionsResponse),
        (admin.IncrementalAlterConfigsRequest, admin.IncrementalAlterConfigsResponse),
    )
}


@dataclass
class Cluster:
    defaults: Mapping[str, str | None]
    """Every key of a real broker, with the value that it has when nothing sets it."""
    dynamic: dict[str, dict[str, str]] = field(default_factory=dict)
    """By node id, or under "" for all."""
    encoded: dict[tuple[str, bytes], bytes] = field(default_factory=dict)
    """Answers that were given before. Encoding them anew would take the operator's CPU."""


class Node:
    def __init__(self, cluster: Cluster, file: str) -> None:
        self._cluster = cluster
        self._file = properties.parse(file)
        self._id = self._file["node.id"]
        self._cluster_id = file.partition("# cluster-id=")[2].partition("\n")[0]

    def answer(self, frame: bytes) -> bytes:
        key, version, correlation = int.from_bytes(frame[:2]), int.from_bytes(frame[2:4]), frame[4:8]
        question = (self._id, frame[:4] + frame[8:])
        if (known := self._cluster.encoded.get(question)) is None:
            request, response = _SERVED[key]
            reply = response(version=version, **self._fields(request.decode(frame, version, header=True)))
            reply.with_header(correlation_id=0)
            known = bytes(reply.encode(header=True))[4:]
            if request is not admin.IncrementalAlterConfigsRequest:
                self._cluster.encoded[question] = known
        return (len(known) + 4).to_bytes(4) + correlation + known

    def _fields(self, request: Reply) -> dict[str, Any]:
        if isinstance(request, metadata.ApiVersionsRequest):
            return {"api_keys": [(key, 0, api.max_version) for key, (api, _) in _SERVED.items()]}
        if isinstance(request, admin.DescribeConfigsRequest):
            entries = self._entries(request.resources[0].configuration_keys)
            return {"results": [(0, None, BROKER, self._id, entries)]}
        if isinstance(request, admin.IncrementalAlterConfigsRequest):
            return {
                "responses": [self._alter(resource, request.validate_only) for resource in request.resources]
            }
        if isinstance(request, admin.DescribeQuorumRequest):
            voters = [(id, None, 1, 1, 1) for id in _NODES]
            return {"topics": [("__cluster_metadata", [(0, 0, None, 0, 1, 1, voters, [])])], "nodes": []}
        if isinstance(request, admin.DescribeTopicPartitionsRequest):
            return {"topics": [], "next_cursor": None}
        if isinstance(request, admin.DescribeClusterRequest):
            return {"cluster_id": self._cluster_id, "brokers": [(id, "", PORT, None, False) for id in _NODES]}
        topic = metadata.MetadataResponse.MetadataResponseTopic
        unknown = [topic(error_code=UNKNOWN_TOPIC, name=asked.name) for asked in request.topics or ()]
        return {"cluster_id": self._cluster_id, "brokers": [], "topics": unknown}

    def _entries(self, wanted: Sequence[str] | None) -> list[tuple[object, ...]]:
        dynamic, defaults = self._cluster.dynamic, self._cluster.defaults
        layers: dict[int, Mapping[str, str | None]] = {
            ConfigSource.OWN: dynamic.get(self._id, {}),
            ConfigSource.SHARED: dynamic.get("", {}),
            ConfigSource.FILE: self._file,
            _DEFAULT: defaults,
        }
        entries: list[tuple[object, ...]] = []
        for name in wanted or {**defaults, **self._file}:
            if chain := [(name, layer[name], int(at)) for at, layer in layers.items() if name in layer]:
                entries.append((name, chain[0][1], False, chain[0][2], False, chain, 0, None))
        return entries

    def _alter(self, resource: Reply, validate_only: bool) -> tuple[object, ...]:
        stored = self._cluster.dynamic.setdefault(resource.resource_name, {})
        for config in () if validate_only else resource.configs:
            stored.pop(config.name, None)
            if config.value is not None:
                stored[config.name] = config.value
            self._cluster.encoded.clear()
        return 0, None, resource.resource_type, resource.resource_name


async def serve(nodes: Mapping[str, Node], host: str, port: int) -> asyncio.Server:
    """One listener for all, which tells them apart by the address that was called."""

    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        node = nodes.get(writer.get_extra_info("sockname")[0])
        with (
            contextlib.closing(writer),
            contextlib.suppress(EOFError, ConnectionError, asyncio.CancelledError),
        ):
            while node:
                size = int.from_bytes(await reader.readexactly(4))
                writer.write(node.answer(await reader.readexactly(size)))

    return await asyncio.start_server(talk, host, port, backlog=1024)


def defaults_of(entries: Sequence[Reply]) -> dict[str, str | None]:
    """From a real broker's description of itself."""
    layered = {
        synonym.name: synonym.value
        for entry in entries
        for synonym in entry.synonyms
        if synonym.source == _DEFAULT
    }
    return layered | {entry.name: entry.value for entry in entries if entry.config_source == _DEFAULT}
