"""Whether a node still serves clients on the live keys that it has just taken.

The admin port is outside all of those limits, so a value can always be reverted.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Collection
from functools import partial

from brokerconfig.engines.fluxmq.admin.client import FluxClient
from brokerconfig.engines.fluxmq.admin.mqtt import (
    CLIENT_PREFIX,
    MqttConnection,
    NotAuthorizedError,
    NotServedError,
)
from brokerconfig.engines.fluxmq.config.catalogs import broker_catalog
from brokerconfig.engines.fluxmq.config.keys import MAX_QOS, MAX_SESSIONS
from brokerconfig.engines.fluxmq.queues.keys import DLQ_PREFIX, OWN_QUEUE
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.targets import Target
from brokerconfig.wording import counted, some_of

_CONNECT_TIMEOUT = 2.0
_ANSWER_TIMEOUT = 6.0
_PAUSE = 2.0
_CALLOUTS = ("auth.external.url", "hooks.url")


class ServingCheck:
    def __init__(self, client: FluxClient) -> None:
        self._client = client
        self._served: dict[str, Values] = {}

    async def why_not(self, target: Target, report: Report, keys: Collection[str]) -> str:
        """Raises UnreachableError."""
        if MAX_QOS in keys and (reason := _lacks_qos(report)):
            return reason
        if MAX_SESSIONS in keys and (reason := await _lacks_room(self._client, target, report)):
            return reason
        # Probe only once for these values, or the probes would use up a limit on connections.
        if self._served.get(target.node.name) != report.effective:
            if reason := await _refuses_a_client(target.host, report):
                return reason
            self._served[target.node.name] = report.effective
        return ""


async def _lacks_room(client: FluxClient, target: Target, report: Report) -> str:
    """A publisher and a subscriber are the least that is of use."""
    sessions = await client.sessions(target)
    held = sum(
        str(session["protocol"]).startswith("mqtt") and not session["client_id"].startswith(CLIENT_PREFIX)
        for session in sessions
    )
    limit = _number(MAX_SESSIONS, report)
    if limit >= held + 2:
        return ""
    return (
        f"it holds {counted(held, 'session')}, so {MAX_SESSIONS} {limit} leaves no room for two more clients"
    )


def _lacks_qos(report: Report) -> str:
    """A client keeps its QoS until it connects again, so the harm would show only later."""
    queues = sorted(name for name in report.queues if name != OWN_QUEUE and not name.startswith(DLQ_PREFIX))
    if queues and _number(MAX_QOS, report) == 0:
        return f"at {MAX_QOS} 0 no MQTT client can consume {some_of(queues)}, nor have a publish acknowledged"
    return ""


async def _refuses_a_client(host: str, report: Report) -> str:
    """On the first plain listener. With none, there is nothing that the operator could log in to."""
    for version in (5, 3):
        address = str(broker_catalog().effective(f"server.mqtt.tcp.v{version}.addr", report.started))
        if port := address.rpartition(":")[2]:
            try:
                await _connect_twice(partial(_act_as_client, host, int(port), version, report))
            except NotServedError as error:
                return f"its MQTT listener on port {port} {error}"
            break
    return ""


async def _connect_twice(act_as_client: Callable[[float], Awaitable[None]]) -> None:
    """Even the lowest rate lets the first through. A client that meets a limit tries again, more slowly."""
    # No live key keeps a port from accepting, so it is a NetworkPolicy that keeps the operator out.
    with contextlib.suppress(OSError, NotAuthorizedError):
        try:
            await act_as_client(0)
            await act_as_client(0)
        except NotServedError:
            await asyncio.sleep(_PAUSE)
            await act_as_client(_PAUSE)


async def _act_as_client(host: str, port: int, version: int, report: Report, pause: float) -> None:
    async with asyncio.timeout(_CONNECT_TIMEOUT):
        connection = MqttConnection(*await asyncio.open_connection(host, port), version)
    # What a callout refuses to a stranger says nothing of a limit.
    has_callout = any(report.started.get(key) for key in _CALLOUTS)
    try:
        async with asyncio.timeout(_ANSWER_TIMEOUT + pause):
            await connection.connect()
            for wait in () if has_callout else (0, pause):
                await asyncio.sleep(wait)
                await connection.subscribe()
                if _number(MAX_QOS, report):
                    await connection.publish()
    except TimeoutError:
        raise NotServedError("does not answer a new client in time") from None
    finally:
        connection.close()


def _number(key: str, report: Report) -> int:
    return int(str(broker_catalog().effective(key, report.effective)))
