"""A ledger in parts stays whole, however writers and readers are interleaved or killed."""

import asyncio
import contextlib
import gzip
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.errors import Conflict, KubeError
from brokerconfig.kube.resources import SECRETS
from brokerconfig.kube.secrets import decoded
from brokerconfig.state import secrets
from brokerconfig.state.ledger import UnreadableLedgerError, decode
from tests.simulation import clock
from tests.simulation.kubernetes.store import Store

KEY = ClusterKey("kafka", "orders")


@pytest.fixture(autouse=True, scope="module")
def small_parts():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(secrets, "PART_BYTES", 4)
        yield


class Client:
    """Each call waits for the next of `delays`. None kills the caller."""

    def __init__(self, store, delays=()):
        self._store, self._delays = store, iter(delays)

    async def _wait(self):
        if (delay := next(self._delays, 0)) is None:
            raise asyncio.CancelledError
        await asyncio.sleep(delay)

    async def get(self, resource, namespace, name):
        await self._wait()
        return self._store.get(resource, name)

    async def create(self, resource, namespace, body):
        await self._wait()
        return self._store.create(resource, body)

    async def replace(self, resource, namespace, body):
        await self._wait()
        return self._store.replace(resource, body)


async def read(client):
    ledger = secrets.LedgerSecrets(client, KEY)
    return await ledger.read(await ledger.head())


async def write(client, data, as_read=None):
    ledger = secrets.LedgerSecrets(client, KEY, metadata=as_read)
    await ledger.write(data)
    return ledger.metadata


DELAYS = st.lists(st.sampled_from([0, 0, 0, 1, 2, 7, 30, None]), max_size=30)


@settings(max_examples=400)
@given(st.sampled_from([b"", b"0", b"0" * 6]), st.lists(DELAYS, min_size=2, max_size=3))
def test_the_ledger_has_every_write_that_succeeded_and_no_other(first, schedules):
    least = b"0" * 6  # what the writers begin with if there is no ledger
    store, written = Store(), [first or least]

    async def append(mark, delays):
        client = Client(store, delays)
        for _ in range(3):
            with contextlib.suppress(Conflict):
                data, metadata = await read(client)
                await write(client, (data or least) + mark, metadata)
                written.append(mark)

    async def main():
        if first:
            await write(Client(store), first)
        writers = (append(b"%d" % number * 2, delays) for number, delays in enumerate(schedules, start=1))
        ends = await asyncio.gather(*writers, return_exceptions=True)
        assert [end for end in ends if isinstance(end, Exception)] == []
        assert ((await read(Client(store)))[0] or least) == b"".join(written)

    clock.run(main())


def test_a_ledger_that_shrinks_is_one_secret_again_and_one_too_large_changes_nothing():
    async def main():
        client = Client(Store())
        metadata = await write(client, b"x" * 32)
        with pytest.raises(KubeError, match="over 8 Secrets"):
            await write(client, b"y" * 33, metadata)
        assert (await read(client))[0] == b"x" * 32
        await write(client, b"z", metadata)
        assert decoded(await client.get(SECRETS, "", "orders-state")) == {"ledger.json.gz": b"z"}

    clock.run(main())


def test_a_lost_part_is_damage_and_a_reader_of_one_secret_sees_a_newer_format():
    async def main():
        store = Store()
        await write(Client(store), gzip.compress(b"{}"))
        with pytest.raises(UnreadableLedgerError, match="upgrade the operator"):
            decode(decoded(store.get(SECRETS, "orders-state"))["ledger.json.gz"])
        store.delete(SECRETS, "orders-state-a1")
        with pytest.raises(UnreadableLedgerError, match="is damaged"):
            await read(Client(store))

    clock.run(main())


def test_a_write_can_be_repeated_after_a_part_was_refused():
    async def main():
        client = Client(Store())
        ledger = secrets.LedgerSecrets(client, KEY)
        await ledger.write(b"x")
        with mock.patch.object(client, "create", side_effect=KubeError("exceeded quota")):
            for _ in range(2):
                with pytest.raises(KubeError, match="quota"):
                    await ledger.write(b"y" * 6)
        await ledger.write(b"y" * 6)
        assert (await read(client))[0] == b"y" * 6

    clock.run(main())
