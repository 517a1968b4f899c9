"""Tells a call that a cluster lacks or forbids from one that has failed for now."""

from collections.abc import Set
from typing import Any

from kafka.errors import for_code
from kafka.protocol.admin import DescribeClusterRequest

from brokerconfig.engines.kafka.admin.wire import CLUSTER_DENIED, KafkaConnection, Reply, explain
from brokerconfig.engines.observations import UnreachableError, UnsupportedError

# The operations of an ACL, with their numbers in the protocol.
_OPERATIONS = {7: "Alter", 8: "Describe", 10: "DescribeConfigs", 11: "AlterConfigs"}


def lacks_acl(operation: str) -> str:
    return f"the operator's user lacks an ACL: {operation} on the cluster"


async def require_calls(connection: KafkaConnection, *requests: Any) -> None:
    for request in requests:
        if not await connection.serves(request):
            raise UnsupportedError(f"the cluster does not offer {request.__name__.removesuffix('Request')}")


def require_allowed(reply: Reply, operation: str, prefix: str = "") -> None:
    """`operation` is the one on the cluster that the call needs."""
    if reply.error_code == CLUSTER_DENIED:
        raise UnsupportedError(lacks_acl(operation))
    if reply.error_code:
        message = prefix + explain(reply.error_code, getattr(reply, "error_message", None))
        raise (UnreachableError if for_code(reply.error_code).retriable else UnsupportedError)(message)


async def read_operations(connection: KafkaConnection) -> Set[str] | None:
    """What our user may do to the cluster. Kafka tells only a user with Describe, so the set may be empty.

    None if the cluster has no way to tell.
    """
    if not await connection.serves(DescribeClusterRequest):
        return None
    reply = await connection.call(DescribeClusterRequest, include_cluster_authorized_operations=True)
    if reply.error_code or reply.authorized_operations is None:
        return None
    return {name for number, name in _OPERATIONS.items() if number in reply.authorized_operations}
