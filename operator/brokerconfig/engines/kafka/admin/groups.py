"""Kafka's side of `GroupAdmin`. A group's keys can be set before the group exists, and outlast it."""

import asyncio
import contextlib
from collections.abc import Collection, Mapping

from kafka.protocol.admin import DescribeConfigsRequest, IncrementalAlterConfigsRequest

from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value, to_text
from brokerconfig.engines.groups import GroupActivity, GroupAdmin, GroupConfig
from brokerconfig.engines.kafka.admin.activity import read_activity
from brokerconfig.engines.kafka.admin.altering import operations
from brokerconfig.engines.kafka.admin.broker_session import BrokerSession
from brokerconfig.engines.kafka.admin.describing import GROUP_RESOURCE, ConfigSource
from brokerconfig.engines.kafka.admin.discards.groups import GROUP_DENIED
from brokerconfig.engines.kafka.admin.refusals import require_calls
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, Reply, operation_error
from brokerconfig.engines.kafka.files import value_of
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import OperationError

_Changes = Mapping[str, Mapping[str, Value | None]]
_Texts = Mapping[str, Mapping[str, str] | OperationError]

_INVALID_REQUEST = 42
_NO_KEYS = "this cluster's groups have no keys, which came with Kafka 4.0; remove the group's config"
_PATIENCE = 2.0
_POLL = 0.02


class KafkaGroupAdmin(BrokerSession, GroupAdmin):
    async def read(
        self, names: Collection[str], catalog: Catalog
    ) -> Mapping[str, GroupConfig | OperationError]:
        # Kafka 3 would log an error for each such question.
        if not len(catalog):
            return dict.fromkeys(names, OperationError(_NO_KEYS, lasting=True))
        texts = await self._ask(lambda peer: _read_texts(peer.connection, names))
        return {
            name: own
            if isinstance(own, OperationError)
            else GroupConfig(own={key: value_of(catalog, key, text) for key, text in own.items()})
            for name, own in texts.items()
        }

    async def alter(self, changes: _Changes) -> Mapping[str, OperationError]:
        connection = self._peers[0].connection
        await require_calls(connection, IncrementalAlterConfigsRequest)
        resources = [(GROUP_RESOURCE, name, operations(values)) for name, values in changes.items()]
        reply = await connection.call(
            IncrementalAlterConfigsRequest, resources=resources, validate_only=False
        )
        errors = {
            response.resource_name: _error(response, "AlterConfigs")
            for response in reply.responses
            if response.error_code
        }
        accepted = {name: values for name, values in changes.items() if name not in errors}
        await asyncio.gather(*(_await_arrival(peer.connection, accepted) for peer in self._peers))
        return errors

    async def activity(
        self, patterns: Collection[str], with_lag: Collection[str]
    ) -> Mapping[str, GroupActivity]:
        if not self._peers:
            raise UnreachableError("no broker answers")
        return await read_activity(self._peers, patterns, with_lag)


async def _read_texts(connection: KafkaConnection, names: Collection[str]) -> _Texts:
    """The keys that are set on each group."""

    def digest(reply: Reply) -> _Texts:
        found: dict[str, Mapping[str, str] | OperationError] = {}
        for result in reply.results:
            if result.error_code == _INVALID_REQUEST:
                found[result.resource_name] = OperationError(_NO_KEYS, lasting=True)
            elif result.error_code:
                found[result.resource_name] = _error(result, "DescribeConfigs")
            else:
                own = (entry for entry in result.configs if entry.config_source == ConfigSource.GROUP)
                found[result.resource_name] = {entry.name: entry.value or "" for entry in own}
        return found

    resources = [(GROUP_RESOURCE, name, None) for name in names]
    subject = ("groups", next(iter(names)), len(names))
    return await connection.poll(
        subject, digest, DescribeConfigsRequest, resources=resources, include_synonyms=False
    )


async def _await_arrival(connection: KafkaConnection, changes: _Changes) -> None:
    """One request's changes arrive together. Gives up in silence, since the next reading checks them."""
    if not changes:
        return
    name, values = next(iter(changes.items()))
    expected = {key: None if value is None else to_text(value) for key, value in values.items()}
    with contextlib.suppress(UnreachableError, TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            while True:
                own = (await _read_texts(connection, [name]))[name]
                if isinstance(own, OperationError) or all(own.get(key) == expected[key] for key in expected):
                    return
                await asyncio.sleep(_POLL)


def _error(result: Reply, operation: str) -> OperationError:
    if result.error_code == GROUP_DENIED:
        return OperationError(f"the operator's user lacks an ACL: {operation} on the group", lasting=True)
    return operation_error(result.error_code, result.error_message)
