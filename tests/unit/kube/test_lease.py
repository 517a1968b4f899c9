import asyncio
import copy
from collections.abc import AsyncIterator
from typing import Any

import pytest

from brokerconfig.kube.errors import Conflict, KubeError
from brokerconfig.kube.lease import Lease
from brokerconfig.kube.resources import Json

# Virtual time: a sleep here takes none.
pytestmark = pytest.mark.looptime


class Election:
    def __init__(self) -> None:
        self.lease: Json | None = None
        self.version = 0
        self.faults: dict[str, str] = {}
        self.leaders: set[str] = set()
        self.most_leaders = 0
        self.context: list[str] = []
        self.tasks: dict[str, asyncio.Task[None]] = {}

    async def join(self, identity: str) -> None:
        async def work() -> None:
            self.context.append(identity)
            self.leaders.add(identity)
            self.most_leaders = max(self.most_leaders, len(self.leaders))
            try:
                await asyncio.Event().wait()
            finally:
                self.leaders.remove(identity)

        client: Any = Client(self, identity)
        self.tasks[identity] = asyncio.create_task(Lease(client, "ns", "lease", identity, 15).lead(work))
        await asyncio.sleep(1)


class Client:
    def __init__(self, election: Election, identity: str) -> None:
        self._election = election
        self._identity = identity

    async def get(self, *_: object) -> Json | None:
        fault = self._election.faults.get(self._identity)
        await asyncio.sleep(1000 if fault == "hangs" else 0.01)
        if fault == "fails":
            raise KubeError
        return copy.deepcopy(self._election.lease)

    async def replace(self, _resource: object, _namespace: str, body: Json) -> Json:
        await asyncio.sleep(0.01)
        election = self._election
        if body["metadata"].get("resourceVersion") != (election.version if election.lease else None):
            raise Conflict
        election.version += 1
        election.lease = {"metadata": {"resourceVersion": election.version}, "spec": body["spec"]}
        # The wall clock stands nearly still in virtual time.
        election.lease["spec"]["renewTime"] = str(election.version)
        return copy.deepcopy(election.lease)

    create = replace


@pytest.fixture
async def election() -> AsyncIterator[Election]:
    made = Election()
    yield made
    made.faults.clear()
    for task in made.tasks.values():
        task.cancel()
    await asyncio.gather(*made.tasks.values(), return_exceptions=True)
    assert made.most_leaders == 1


async def test_of_several_that_start_together_one_leads_and_stays(election: Election) -> None:
    await asyncio.gather(*map(election.join, "abc"))
    await asyncio.sleep(300)
    assert len(election.context) == 1


@pytest.mark.parametrize("fault", ["hangs", "fails"])
async def test_a_cut_off_leader_stops_before_another_starts(election: Election, fault: str) -> None:
    await election.join("a")
    await election.join("b")
    election.faults["a"] = fault
    await asyncio.sleep(11)
    assert election.leaders == set()
    await asyncio.sleep(9)
    assert election.leaders == {"b"}

    election.faults = {"b": fault}
    await asyncio.sleep(30)
    assert election.context == ["a", "b", "a"]


async def test_a_short_outage_costs_no_term(election: Election) -> None:
    await election.join("a")
    election.faults["a"] = "fails"
    await asyncio.sleep(5)
    election.faults.clear()
    await asyncio.sleep(60)
    assert (election.context, election.leaders) == (["a"], {"a"})


async def test_only_the_holder_releases(election: Election) -> None:
    for identity in "abc":
        await election.join(identity)
    election.tasks["c"].cancel()
    await asyncio.sleep(10)
    assert election.context == ["a"]
    election.tasks["a"].cancel()
    await asyncio.sleep(2.5)
    assert election.leaders == {"b"}


@pytest.mark.parametrize("moment", [0.5, 1.5])
async def test_a_deleted_lease_makes_no_second_leader(election: Election, moment: float) -> None:
    await election.join("a")
    await election.join("b")
    await asyncio.sleep(moment)
    election.lease = None
    await asyncio.sleep(60)
    assert election.context == ["a"]
