"""Creates many topics a few at a time.

The controller takes thousands at once, but a broker makes their logs one by one. Until it is through, it
shows no other change of the cluster, whoever makes that.
"""

import asyncio
from collections.abc import Sequence

from brokerconfig.engines.kafka.admin.queues import arrival, writing
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.queues import OperationError, QueueChange

_REPLICAS_AT_ONCE = 100
_USUAL_REPLICAS = 3
# The rest is left to a retry, since an override's end waits for this batch.
_LONGEST = 10.0
_BUSY = OperationError("the brokers are still creating the topics before it", lasting=False)


async def write(connection: KafkaConnection, changes: Sequence[QueueChange]) -> writing.OperationErrors:
    now = asyncio.get_running_loop().time
    deadline, (sent, *later) = now() + _LONGEST, _in_steps(changes)
    errors = await writing.write(connection, sent)
    for step in later:
        created = [change for change in sent if change.create and change.queue not in errors]
        if now() < deadline:
            await arrival.await_on(connection, created, deadline - now())
        if now() < deadline:
            errors |= await writing.write(connection, sent := step)
        else:
            errors |= {change.queue: _BUSY for change in step}
    return errors


def _in_steps(changes: Sequence[QueueChange]) -> list[list[QueueChange]]:
    """The first step also has all the changes that create nothing."""
    steps, replicas = [[change for change in changes if not change.create]], 0
    for change in (change for change in changes if change.create):
        own = (change.partitions or 1) * (change.replicas or _USUAL_REPLICAS)
        if replicas and replicas + own > _REPLICAS_AT_ONCE:
            steps.append([])
            replicas = 0
        steps[-1].append(change)
        replicas += own
    return steps
