"""What Kafka brokers were asked to change, by their own request log."""

import asyncio
import contextlib
import re
import secrets

from kafka.protocol.admin import IncrementalAlterConfigsRequest
from kafka.protocol.metadata import MetadataRequest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from devtools.waiting import wait_for

_LOGGER = 8
_OURS = re.compile(r'"clientId":"brokerconfig","requestApiKeyName":"(\w+)"')
_READS = re.compile(r"API_VERSIONS|METADATA|FIND_COORDINATOR|(OFFSET_)?FETCH|LIST_\w+|\w*DESCRIBE\w*")


@contextlib.asynccontextmanager
async def request_log(host, ports, files):
    """`ports` is by broker id. Yields a function that gives our calls from then on that are not reads."""
    connections = {id: KafkaConnection(Endpoint(host, port)) for id, port in ports.items()}

    async def set_level(level):
        for id, connection in connections.items():
            resources = [(_LOGGER, str(id), [("kafka.request.logger", int(level is None), level)])]
            reply = await connection.call(IncrementalAlterConfigsRequest, resources=resources)
            assert not reply.responses[0].error_code, reply

    async def logs():
        """Each up to a request of this moment, since a broker logs a request after it has answered."""
        mark = f"mark-{secrets.token_hex(4)}"
        topics = [MetadataRequest.MetadataRequestTopic(name=mark)]
        for connection in connections.values():
            await connection.call(MetadataRequest, topics=topics, allow_auto_topic_creation=False)

        def marked():
            texts = [file.read_text(errors="replace") for file in files]
            return sum(mark in text for text in texts) == len(connections) and texts

        return await asyncio.to_thread(wait_for, "the request logs", marked)

    async def writes():
        calls = [
            name
            for old, new in zip(start, await logs(), strict=True)
            for name in _OURS.findall(new, len(old))
        ]
        assert "DESCRIBE_CONFIGS" in calls
        return {name for name in calls if not _READS.fullmatch(name)}

    try:
        await set_level("DEBUG")
        start = await logs()
        yield writes
    finally:
        await set_level(None)
        for connection in connections.values():
            connection.close()
