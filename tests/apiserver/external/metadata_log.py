"""How much has been written to a KRaft cluster, by its own account."""

from kafka.protocol.admin import DescribeQuorumRequest


async def records_in(connection):
    """The end of the metadata log. Only with `metadata.max.idle.interval.ms=0` does that stand still."""
    reply = await connection.call(DescribeQuorumRequest, topics=[("__cluster_metadata", [(0,)])])
    return reply.topics[0].partitions[0].high_watermark
