"""1,000 BrokerUsers on one real broker, against the same writes with no operator."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime

from brokerconfig.engines.acls import GROUP as CONSUMER_GROUP
from brokerconfig.engines.acls import TOPIC, Acl
from brokerconfig.engines.kafka.admin.users import acls, arrival, scram, writing
from brokerconfig.engines.users import PrincipalChange
from brokerconfig.resources.controller.scheduler import BATCH_SIZE
from devtools.bench import processes
from devtools.bench.api import GROUP, Json, Progress, by_writers, ours, until
from devtools.bench.brokers import Brokers
from devtools.bench.figures import Figure
from devtools.bench.policies import BARE_GROUP, bare_crd, until_applied
from devtools.bench.stage import CLUSTER, NAMESPACE, Stage

VALUES = {"main": {"replicas": 1, "heap": "-Xms2g -Xmx2g"}, "auth": {"enabled": True}}

_USERS, _WARM_UP, _ACLS = 1000, 200, 5
_SECRETS = f"/api/v1/namespaces/{NAMESPACE}/secrets"
# Three drift checks, at the default interval.
_REST_SECONDS = 90


class Users:
    def __init__(self, stage: Stage, brokers: Brokers) -> None:
        self._stage = stage
        self._api = stage.api
        self._connection = brokers.any

    async def by_operator(self, figure: Figure, names: Sequence[str]) -> None:
        await self._stage.until_quiet()
        async with Progress.of(self._api, _path(GROUP)) as progress:
            with self._stage.watching(figure, "users"):
                figure.ours.append(
                    await until_applied(progress, names, lambda name, _: self._create(GROUP, name), 0)
                )
        await self._require(len(names))

    async def by_hand(self, names: Sequence[str], status: Json, secret: Json) -> float:
        """`status` and `secret` are another user's. The brokers and Kubernetes are written side by side."""

        async def write(name: str) -> None:
            metadata = (await self._create(BARE_GROUP, name))["metadata"]
            owner = {
                "apiVersion": f"{BARE_GROUP}/v1alpha1",
                "kind": "BrokerUser",
                "name": name,
                "uid": metadata["uid"],
            }
            like = {part: secret["metadata"][part] for part in ("labels", "annotations")}
            body = {"metadata": {"name": name, "ownerReferences": [owner], **like}, "data": secret["data"]}
            await self._api.call("POST", _SECRETS, body)
            await self._api.call(
                "PATCH", f"{_path(BARE_GROUP)}/{name}/status?fieldValidation=Ignore", {"status": status}
            )

        await self._stage.until_quiet()
        started = time.monotonic()
        await asyncio.gather(by_writers(names, write), self._write_brokers(names, grants=True))
        seconds = time.monotonic() - started
        await self._require(len(names))
        return seconds

    async def remove(self, group: str, names: Sequence[str]) -> None:
        """Each round begins with no user, since Kafka's authorizer slows down with each ACL."""

        async def delete(name: str) -> None:
            await self._api.call("DELETE", f"{_path(group)}/{name}")

        async def is_empty() -> bool:
            left = await self._api.items(f"{_SECRETS}?labelSelector={GROUP}/user&limit=1")
            return not (left or await scram.describe(self._connection))

        await by_writers(names, delete)
        # The garbage collector would take a minute for them.
        await self._api.call("DELETE", f"{_SECRETS}?labelSelector={GROUP}/user")
        if group == BARE_GROUP:
            await self._write_brokers(names, grants=False)
        await until("the users and their Secrets to go", is_empty, every=1)

    async def rest(self) -> list[Figure]:
        await self._stage.until_quiet()
        load = Figure(f"At rest with {_USERS:,} users: CPU", "% of a core")
        since, before = datetime.now(UTC), processes.cpu_ms(self._stage.leader)
        with self._stage.watching(load, "users-rest"):
            await asyncio.sleep(_REST_SECONDS)
        load.ours.append((processes.cpu_ms(self._stage.leader) - before) / _REST_SECONDS / 10)
        written = self._stage.operator_writes(since)
        return [load, Figure(f"At rest with {_USERS:,} users: writes", "writes", target=0, ours=[written])]

    async def _create(self, group: str, name: str) -> Json:
        spec = {
            "clusterRef": {"name": CLUSTER},
            "produces": [f"{name}.out", f"{name}.log"],
            "consumes": [{"queue": f"{name}.{queue}", "group": name} for queue in ("in", "retry")],
        }
        body = {"apiVersion": f"{group}/v1alpha1", "kind": "BrokerUser", "metadata": {"name": name}}
        return await self._api.call("POST", _path(group), {**body, "spec": spec})

    async def _write_brokers(self, names: Sequence[str], grants: bool) -> None:
        """In the operator's batches, each with a read-back."""
        for start in range(0, len(names), BATCH_SIZE):
            changes = {name: _change(name, grants) for name in names[start : start + BATCH_SIZE]}
            shown = [] if grants else [await scram.describe(self._connection, changes)]
            credentials = await writing.derive(changes, "SCRAM-SHA-512", shown)
            if refusals := await writing.write(self._connection, changes, credentials, shown):
                raise RuntimeError(f"Kafka refuses: {refusals.popitem()}")
            expected = {
                name: writing.expected(change, credentials.get(name)) for name, change in changes.items()
            }
            if await arrival.await_arrival(self._connection, expected):
                raise RuntimeError("the broker does not show the users")

    async def _require(self, count: int) -> None:
        held = sum(map(len, (await acls.describe(self._connection) or {}).values()))
        if (len(await scram.describe(self._connection)), held) != (count, count * _ACLS):
            raise RuntimeError(f"the broker does not have {count} logins with {_ACLS} ACLs each")


def _path(group: str) -> str:
    return ours(NAMESPACE, "brokerusers", group)


def _change(name: str, grants: bool) -> PrincipalChange:
    operations = {"out": "Write", "log": "Write", "in": "Read", "retry": "Read"}
    topics = (Acl.of(TOPIC, f"{name}.{queue}", operation) for queue, operation in operations.items())
    rights = frozenset([*topics, Acl.of(CONSUMER_GROUP, name, "Read")])
    if grants:
        return PrincipalChange(secrets.token_hex(20), grants=rights)
    return PrincipalChange(revokes=rights, removes_login=True)


async def thousand(stage: Stage, brokers: Brokers) -> AsyncIterator[Figure]:
    users = Users(stage, brokers)
    figure = Figure(f"Create {_USERS:,} BrokerUsers with five ACLs each", "s", target=1.3)
    at_rest: list[Figure] = []
    with bare_crd(stage, "BrokerUser", "brokerusers"):
        for prefix in ("warm", "a", "b", "c"):
            kept, count = (Figure("", "s"), _WARM_UP) if prefix == "warm" else (figure, _USERS)
            names = [f"{prefix}-{index:04}" for index in range(count)]
            await users.by_operator(kept, names)
            status = (await stage.api.call("GET", f"{_path(GROUP)}/{names[0]}"))["status"]
            secret = await stage.api.call("GET", f"{_SECRETS}/{names[0]}")
            at_rest = await users.rest() if prefix == "c" else []
            await users.remove(GROUP, names)
            kept.floor.append(await users.by_hand(names, status, secret))
            await users.remove(BARE_GROUP, names)
    for found in (figure, *at_rest):
        yield found
