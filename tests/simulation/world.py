"""The modelled Kubernetes and Kafka, with the operator running between them."""

import asyncio
import contextlib
import logging

from brokerconfig.kube.resources import BROKER_CLUSTERS, STATEFUL_SETS
from tests.simulation import clock, manifests, shortcuts
from tests.simulation.access.actions import Access
from tests.simulation.accidents import Accidents
from tests.simulation.journal import Journal
from tests.simulation.kafka.cluster import Kafka
from tests.simulation.kubernetes.kubelet import Kubelet
from tests.simulation.kubernetes.statefulsets import StatefulSetController
from tests.simulation.kubernetes.store import Store
from tests.simulation.moves.actions import MoveActions
from tests.simulation.referee import Referee
from tests.simulation.replica import Replica
from tests.simulation.sights import Sights
from tests.simulation.user import User

_STORY_LINES = 250


class ViolationError(AssertionError):
    pass


class World(User, Accidents, Sights, Access, MoveActions):
    def __init__(self, layout="combined"):
        self.pools = manifests.LAYOUTS[layout]
        self.journal = Journal()
        self.store = Store()
        self.kafka = Kafka()
        self.kafka.topics = manifests.topics(self.pools)
        self.referee = Referee(self.store, self.kafka, self.journal)
        self.stateful_sets = StatefulSetController(self.store)
        self.kubelet = Kubelet(self.store, self.kafka, self.spawn)
        self.traps, self.replicas, self.lagging_until = [], [], {}
        self.passes = self._replicas_started = 0
        self.has_queues = False
        """Whether an operator that starts runs its queue reconciler too, which most tests can do without."""
        self.quotas = None
        """Kafka's quotas by client and key. While None, an operator that starts does not sync them."""
        self._tasks = set()

    def install(self, config=None, **template):
        cluster = manifests.cluster(self.pools)
        cluster["spec"]["config"] = config or {}
        self.store.create(BROKER_CLUSTERS, cluster)
        for pool in self.pools:
            body = manifests.stateful_set(pool, manifests.pod_template(pool, **template))
            self.store.create(STATEFUL_SETS, body)
        self.ensure_operator()

    async def boot(self, config=None):
        self.install(config)
        await self.until(self.is_applied)

    async def boot_static(self):
        """As earlier releases did, with a static quorum and no word of it in the spec."""
        self.install()
        self.edit({"features": {"kraft.version": 0}})
        await self.until(self.is_applied)
        self.edit({"features": None})
        await self.until(self.is_applied)

    async def boot_by_hand(self, plain_config=None, config=None):
        """Three nodes that run on files of their own when the operator first sees them."""
        self.kubelet.plain_files = {
            f"orders-{ordinal}.properties": manifests.plain_file(ordinal, plain_config or {})
            for ordinal in range(5)
        }
        self.install(config, mounted=False)
        self.replicas[0].stop()
        await self.until(lambda: len(self.referee.well) == 3)
        self.start_operator()
        await self.wait(1)

    def start_operator(self):
        self._replicas_started += 1
        Replica(self, f"operator-{self._replicas_started}")

    def ensure_operator(self):
        if not self.replicas:
            self.start_operator()

    def watch_lag(self, resource):
        return max(0, self.lagging_until.get(resource.kind, 0) - clock.now())

    def spawn(self, coroutine):
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._on_done)
        return task

    async def wait(self, seconds):
        await asyncio.sleep(seconds)
        self.check()

    async def reaches(self, condition, within, every=0.5):
        """Whether the condition came true in time."""
        deadline = clock.now() + within
        while not condition() and clock.now() < deadline:
            await self.wait(every)
        return condition()

    async def until(self, goal, within=120):
        """Waits for a condition, or for a status that is up to date and leads with this reason."""
        await self.wait(0.2)
        condition = goal if callable(goal) else lambda: self.reason() == goal
        assert await self.reaches(condition, within, every=0.05), f"never reached {goal}\n{self.story()}"

    async def stays_quiet(self, seconds=65):
        """Whether the operator goes this long without a write."""
        before = len(self.journal.writes)
        await self.wait(seconds)
        return len(self.journal.writes) == before

    def check(self):
        if self.journal.violations:
            raise ViolationError(f"{self.journal.violations[0]}\n{self.story()}")

    def story(self):
        return "\n".join(self.journal.lines[-_STORY_LINES:])

    def _on_done(self, task):
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            self.journal.violated("the model works", repr(task.exception()))


def simulate(scenario, layout="combined"):
    """Runs `await scenario(world)` in virtual time, under all invariants."""

    async def main():
        world = World(layout)
        asyncio.get_running_loop().set_exception_handler(
            lambda _, context: world.journal.violated("the model works", repr(context))
        )
        try:
            result = await scenario(world)
        finally:
            # A pod that starts while the loop closes would never be cancelled.
            world.store.watchers.clear()
        world.check()
        return result

    with _without_logging(), shortcuts.taken():
        return clock.run(main())


@contextlib.contextmanager
def _without_logging():
    logging.disable()
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
