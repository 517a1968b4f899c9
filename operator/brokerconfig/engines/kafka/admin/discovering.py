"""Asks the bootstrap addresses of an external cluster for its brokers."""

import contextlib

from brokerconfig.api.addresses import HostPort
from brokerconfig.engines.connections import CALL_TIMEOUT, Endpoint
from brokerconfig.engines.discovery import Discovery, Member, Seeds
from brokerconfig.engines.kafka import BROKER
from brokerconfig.engines.kafka.admin.peers import Connect
from brokerconfig.engines.kafka.admin.surveying import read_metadata
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.seeds import first_answer


async def discover(connect: Connect, seeds: Seeds) -> Discovery:
    """Each time on a new connection, so that an address which now leads elsewhere shows at once."""

    async def ask(address: HostPort) -> Discovery:
        with contextlib.closing(
            connect(Endpoint(*address, address.host, seeds.credentials, seeds.allowed))
        ) as connection:
            return await read_members(connection, seeds)

    return await first_answer(seeds, ask)


async def read_members(connection: KafkaConnection, seeds: Seeds) -> Discovery:
    reply = await read_metadata(connection, ())
    addresses = {broker.node_id: HostPort(broker.host.lower(), broker.port) for broker in reply.brokers}
    ids = set(addresses)
    # A broker that is down is not listed. It counts for as long as it holds a replica.
    if not seeds.known or any(node.id not in ids for node in seeds.known):
        topics = (await read_metadata(connection, None, CALL_TIMEOUT)).topics
        ids.update(id for topic in topics for partition in topic.partitions for id in partition.replica_nodes)
    return Discovery(
        reply.cluster_id, [Member(str(id), id, (BROKER,), "", addresses.get(id)) for id in sorted(ids)]
    )
