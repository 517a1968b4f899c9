"""Finds out by trying what a cluster hides of its authorizer: its super users, and whether it is open."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Collection, Sequence

from brokerconfig.engines.acls import EVERYONE, TOPIC, Acl
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.surveying import read_metadata
from brokerconfig.engines.kafka.admin.users import acls, arrival, scram
from brokerconfig.engines.kafka.admin.users.trials import Trial
from brokerconfig.engines.kafka.admin.wire import TOPIC_DENIED, KafkaConnection
from brokerconfig.engines.kafka.users.authorizer import Guarded
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import OperationError

FREE_TOPIC = "-.brokerconfig.probe"
"""It has no ACL of its own, so a refusal shows that the cluster is closed by default."""
DENIED_TOPIC = "-.brokerconfig.denied"
DENIAL = Acl(TOPIC, DENIED_TOPIC, False, "Describe", allows=False)
"""It is for everyone, while a probe runs. Only a super user gets past it."""

_AT_ONCE = 8

LogIn = Callable[[str, scram.Credential], Awaitable[Trial]]
"""It asks about DENIED_TOPIC."""


async def probe_names(
    controller: KafkaConnection,
    peers: Sequence[KafkaPeer],
    mechanism: str,
    names: Collection[str],
    log_in: LogIn,
) -> dict[str, bool | OperationError]:
    """Whether each name, which has no login yet, is a super user's.

    Each gets a credential that no password fits, and keeps it only if it is an ordinary user's.
    """
    credentials = {name: scram.Credential.for_probe(mechanism) for name in names}
    gate = asyncio.Semaphore(_AT_ONCE)
    if refused := await acls.create(controller, [(EVERYONE, DENIAL)]):
        return dict.fromkeys(names, refused[EVERYONE])
    found: dict[str, bool | OperationError] = dict(await scram.upsert(controller, credentials))
    expected = {EVERYONE: arrival.Expected(granted=frozenset({DENIAL}))}
    late = await asyncio.gather(*(arrival.await_arrival(peer.connection, expected) for peer in peers))
    trouble = "the probe has not reached every broker" if any(late) else ""

    async def probe(name: str) -> None:
        nonlocal trouble
        async with gate, contextlib.aclosing(arrival.polls()) as turns:
            async for _ in turns:
                if trouble:
                    return
                try:
                    trial = await log_in(name, credentials[name])
                except UnreachableError as error:
                    trouble = str(error)
                    return
                if trial.is_accepted:
                    found[name] = DENIED_TOPIC not in trial.denied
                    return
            trouble = "the broker refuses a login that it was given"

    await asyncio.gather(*(probe(name) for name in names if name not in found))
    if DENIAL not in (await acls.describe(peers[0].connection, [EVERYONE]) or {}).get(
        acls.USER + EVERYONE, ()
    ):
        found = {name: answer for name, answer in found.items() if answer is not True}
        trouble = trouble or "the ACL of the probe was removed meanwhile"
    await scram.delete(controller, {name: [mechanism] for name in names if found.get(name) is not False})
    await clean_up(controller)
    unknown = OperationError(
        f"the brokers hide super.users, and the check for this name among them failed ({trouble}); "
        "declare super.users in the BrokerCluster's spec.config as the brokers have it",
        lasting=False,
    )
    return {name: found.get(name, unknown) for name in names}


async def clean_up(controller: KafkaConnection) -> None:
    """Also for a probe that an operator's death has cut short."""
    await acls.delete(controller, [(EVERYONE, DENIAL)])


async def is_denied(connection: KafkaConnection, topic: str) -> bool:
    return bool((await read_metadata(connection, [topic])).topics[0].error_code == TOPIC_DENIED)


def closed_topic(every: acls.Acls, names: Collection[str]) -> str | None:
    """A topic that the ACLs close to these users. If they can describe it, they are super users."""
    own = Guarded(acl for name in (*names, EVERYONE) for acl in every.get(acls.USER + name, ()))
    topics = (acl.name or FREE_TOPIC for held in every.values() for acl in held if acl.resource == TOPIC)
    return next((topic for topic in topics if not own.has(TOPIC, topic)), None)
