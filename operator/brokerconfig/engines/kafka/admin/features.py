"""Reads a node's feature levels, and raises the cluster's."""

from kafka.protocol.metadata import ApiVersionsRequest

from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.observations import FeatureReport

_PATIENCE = 5.0


async def read_features(connection: KafkaConnection) -> FeatureReport | None:
    """None on ZooKeeper, and from a node that has not read the metadata log yet."""
    if not await connection.serves(ApiVersionsRequest):
        return None
    reply = await connection.call(
        ApiVersionsRequest,
        patience=_PATIENCE,
        client_software_name="brokerconfig",
        client_software_version="1",
    )
    if reply.error_code or reply.finalized_features_epoch < 0 or not reply.finalized_features:
        return None
    return FeatureReport(
        {feature.name: feature.max_version_level for feature in reply.finalized_features},
        {feature.name: feature.max_version for feature in reply.supported_features},
    )
