"""Reads a node's feature levels, and raises the cluster's."""

import re
from collections.abc import Collection, Sequence

from kafka.errors import for_code
from kafka.protocol.admin import UpdateFeaturesRequest
from kafka.protocol.metadata import ApiVersionsRequest

from brokerconfig.engines.features import Levels
from brokerconfig.engines.kafka.admin import altering, describing
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.refusals import lacks_acl, require_calls
from brokerconfig.engines.kafka.admin.wire import CLUSTER_DENIED, KafkaConnection, explain
from brokerconfig.engines.kafka.config.traits import MIN_IN_SYNC
from brokerconfig.engines.kafka.features import raisable
from brokerconfig.engines.live import ALL_BROKERS, ConfigChange
from brokerconfig.engines.observations import FeatureReport, UnreachableError, UnsupportedError

_PATIENCE = 5.0
_UPGRADE_ONLY = 1
_PREAMBLE = re.compile(r"^The update failed for all features since the following feature had an error: ")
_TOO_OLD = re.compile(
    r"(broker|controller) (\d+) (?:only supports|does not support|has not registered)", re.I
)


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
    finalized = {feature.name: feature.max_version_level for feature in reply.finalized_features}
    supported = {feature.name: feature.max_version for feature in reply.supported_features}
    return FeatureReport(finalized, raisable(supported, finalized))


async def keep_min_in_sync(broker: KafkaPeer, route: altering.Route) -> str:
    """Stores the running value as the cluster's default. Returns why Kafka refuses that, if it does.

    On turning on eligible leader replicas, Kafka drops each broker's own value, and takes a missing default
    from the file of the active controller. Either could weaken acks=all unnoticed.
    """
    for entry in await describing.describe_entries(broker, [MIN_IN_SYNC]):
        if entry.name == MIN_IN_SYNC and entry.config_source != describing.ConfigSource.SHARED:
            for refusal in await altering.alter(route, [ConfigChange(ALL_BROKERS, MIN_IN_SYNC, entry.value)]):
                return f"{MIN_IN_SYNC} must first become a cluster-wide default: {refusal.message}"
    return ""


async def raise_levels(
    brokers: Sequence[KafkaPeer], levels: Levels, answering: Collection[int], *, validate_only: bool
) -> str:
    """Why Kafka refuses, and what to do; "" if it does not. The nodes in `answering` support the levels."""
    if not brokers:
        raise UnreachableError("no broker answers")
    connection = brokers[0].connection
    await require_calls(connection, UpdateFeaturesRequest)
    update = UpdateFeaturesRequest.FeatureUpdateKey
    reply = await connection.call(
        UpdateFeaturesRequest,
        timeout_ms=int(_PATIENCE * 1000),
        feature_updates=[
            update(feature=feature, max_version_level=level, upgrade_type=_UPGRADE_ONLY)
            for feature, level in levels.items()
        ],
        validate_only=validate_only,
    )
    # Before Kafka 4.0 each feature has its own result.
    failure = next((result for result in (reply, *(reply.results or ())) if result.error_code), None)
    if failure is None:
        return ""
    if failure.error_code == CLUSTER_DENIED:
        raise UnsupportedError(f"{lacks_acl('Alter')}; grant it, or remove spec.features")
    message = _PREAMBLE.sub("", explain(failure.error_code, failure.error_message)).rstrip(".")
    if for_code(failure.error_code).retriable:
        raise UnreachableError(message)
    return f"{message}; {_fix(message, answering)}"


def _fix(message: str, answering: Collection[int]) -> str:
    found = _TOO_OLD.search(message)
    if found is None:
        return "correct that, or take the level out of spec.features"
    role, id = found[1].lower(), int(found[2])
    if id in answering:
        raise UnreachableError(f"{role} {id} has not registered its new release yet")
    if role == "controller":
        return f"start controller {id} on the new release, since Kafka counts it even while it is stopped"
    return (
        f"start broker {id} on the new release, or if it is gone for good, run: "
        f"kafka-cluster.sh unregister --bootstrap-server ADDRESS --id {id}"
    )
