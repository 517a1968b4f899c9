"""Looks after the queues of one cluster. All that it remembers can be read again."""

import asyncio
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from brokerconfig.api.cluster import Drift
from brokerconfig.api.durations import parse_duration
from brokerconfig.api.status import WORKING, Reason
from brokerconfig.controllers.directory import Contacts, Outlook
from brokerconfig.controllers.queues.agenda import Agenda
from brokerconfig.controllers.queues.batch import Batch, Result
from brokerconfig.controllers.queues.calm import Calm
from brokerconfig.controllers.queues.enrolling import Enroller
from brokerconfig.controllers.queues.publishing import Publisher
from brokerconfig.controllers.queues.sharing import each, in_turns
from brokerconfig.controllers.queues.tally import Tally
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import QueueAdmin
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, KubeError
from brokerconfig.kube.queue_ledgers import QueueLedgerStore
from brokerconfig.planning.clusters import Cluster
from brokerconfig.planning.concerns import Concern
from brokerconfig.planning.discards import holds
from brokerconfig.planning.discards.proposals import CLUSTER
from brokerconfig.planning.queues.ledger import NO_ENTRY
from brokerconfig.planning.queues.outcomes import concerns_of
from brokerconfig.planning.queues.statuses import is_applied, is_observed
from brokerconfig.planning.queues.terms import Terms, declared_defaults

log = logging.getLogger(__name__)

_AFTER_CONFLICT = 0.1
_WHILE_MOVING = 2.0
_AFTER_TROUBLE = 5.0
_SLOWEST_RETRY = 30.0
_EVENTS_AT_ONCE = 32
_MOST_UNSENT_EVENTS = 10_000
# A stream of edits must not keep the brokers from ever restarting.
_LONGEST_UNREAD = 10.0


class Steward:
    def __init__(
        self,
        client: KubeClient,
        cache: Cache,
        key: ClusterKey,
        admin: QueueAdmin,
        publisher: Publisher,
        clock: Callable[[], datetime],
    ) -> None:
        self._clock = clock
        self._client = client
        self._cache = cache
        self._key = key
        self._admin = admin
        self._publisher = publisher
        self._enroller = Enroller(client, cache, key)
        self._roster = self._enroller.roster
        self._store = QueueLedgerStore(client, key)
        self._agenda = Agenda()
        self._tally = Tally()
        self._calm = Calm(self._roster, self._store)
        self._terms: Terms | None = None
        self._sweep_at = 0.0
        self._unlisted: Concern | None = None
        self._throttled = False
        self._throttle_unsure = False
        self._at_start: dict[str, Values] = {}
        self._left_behind: dict[str, Sequence[tuple[str, Concern]]] = {}
        self._has_swept = False
        self._unread_since: float | None = None

    @property
    def at_start(self) -> Mapping[str, Values] | None:
        """Each owned queue's keys that take a restart, once all queues and edits have been looked at."""
        is_behind = self._unread_since is not None and _now() - self._unread_since < _LONGEST_UNREAD
        return self._at_start if self._has_swept and not is_behind else None

    @property
    def cluster_concerns(self) -> Sequence[Concern]:
        return holds.merged(self._left_behind_by(CLUSTER))

    @property
    def is_idle(self) -> bool:
        """It has nothing to look after, and nothing to clear up."""
        has_policies = self._cache.policies.has_any_under(self._key)
        owes = self._store.unsaved or self._throttled or self._publisher.unsent_events
        return not (has_policies or self._store.entries or owes)

    def touch(self, ids: Collection[str]) -> None:
        self._enroller.touch(ids)
        manifests = map(self._cache.policies.get, ids)
        if self._unread_since is None and any(one and not is_observed(one) for one in manifests):
            self._unread_since = _now()

    async def await_burst(self) -> None:
        await self._enroller.await_burst()

    def sweep_soon(self) -> None:
        self._sweep_at = 0.0

    async def close(self) -> None:
        await self._admin.close()

    async def step(self, cluster: Cluster, contacts: Contacts, outlook: Outlook | None = None) -> float:
        """One batch. Returns the seconds until the next. Raises NotOursError and UnreadableLedgerError."""
        terms = self._terms_of(cluster, contacts, outlook)
        starts_sweep = self._sweep_at <= _now() and not (self._sweep_at and self._agenda.is_sweeping)
        if starts_sweep:
            await self._store.load()
            self._sweep_at = _now() + _interval(terms.drift)
        if self.is_idle:
            return _interval(terms.drift)
        if contacts.cluster_id:
            self._store.belong_to(contacts.cluster_id)
        news = await self._enroller.catch_up(terms, all_labels=starts_sweep)
        self._calm.forget(news.queues)
        if news.patterns:
            self._calm.reset()
        self._agenda.hurry(news.queues)
        self._agenda.sweep(news.routine, _now())
        self._tally.keep_only(self._roster.patterns)

        outage = await self._reach(contacts)
        if starts_sweep or news.patterns:
            await self._start_sweep(outage)
        queues = self._agenda.take(_now())
        try:
            batch = Batch(self._client, self._admin, self._store, terms, self._roster, self._clock())
            results = await batch.run(queues, outage, self._calm)
            if not terms.suspended:
                await self._throttle(outage, starts_sweep)
            await self._report(terms, results)
            await self._send_events()
            if not terms.suspended:
                await self._save()
        except Conflict:
            self._agenda.hurry(queues)
            self.sweep_soon()
            return _AFTER_CONFLICT
        self._has_swept |= not (self._agenda.is_sweeping or self._agenda.has_edits)
        if not self._is_busy():
            self._unread_since = None
        due = self._agenda.next_due(_now())
        return max(0, min(self._sweep_at, self._sweep_at if due is None else due) - _now())

    def _terms_of(self, cluster: Cluster, contacts: Contacts, outlook: Outlook | None) -> Terms:
        terms = Terms.of(cluster, cluster.nodes(self._cache.stateful_sets.under(*self._key)))
        terms = replace(
            terms,
            inherited=contacts.inherited,
            declared_defaults=declared_defaults(cluster),
            has_booted=contacts.cluster_id is not None,
            discard_annotation=cluster.manifest.discard_annotation,
        )

        if outlook:
            answering = {one.node.name for one in contacts.targets}
            silent = [node.name for node in terms.nodes if node.name not in answering]
            terms = replace(terms, inherited=outlook.inherited, silent=silent, holds=outlook.concerns)
        before, self._terms = self._terms, terms
        if before and (before.catalog, before.grants) != (terms.catalog, terms.grants):
            self.touch(self._cache.policies.ids_under(self._key))
        if before != terms:
            self._calm.reset()
            self.sweep_soon()
        return terms

    async def _reach(self, contacts: Contacts) -> Concern | None:
        self._admin.expect(self._terms.nodes if self._terms else ())
        try:
            await self._admin.reach(contacts.targets, contacts.cluster_id)
        except UnreachableError as error:
            return Concern(Reason.BROKER_UNREACHABLE, str(error))
        return None

    async def _start_sweep(self, outage: Concern | None) -> None:
        matched: list[str] = []
        self._unlisted = outage
        if self._roster.patterns and not outage:
            try:
                existing = await self._admin.names()
                matched = [name async for name in in_turns(existing) if self._roster.patterns_for(name)]
            except UnreachableError as error:
                self._unlisted = Concern(Reason.BROKER_UNREACHABLE, str(error))
        if self._unlisted and self._roster.patterns:
            self._look_again()
        self._agenda.sweep(
            [*matched, *self._tally.queues, *self._roster.queues, *self._store.entries], _now()
        )

    async def _report(self, terms: Terms, results: Sequence[Result]) -> None:
        async def report(result: Result) -> None:
            result.unfinished |= not await self._publisher.named(result, terms.suspended)
            self._take_stock(terms, result)

        await each(results, report)
        for pattern in self._roster.patterns:
            concerns = [self._unlisted] if self._unlisted else self._tally.concerns(pattern.id)
            concerns = holds.merged([*concerns, *self._left_behind_by(pattern.id)])
            known = None if self._agenda.is_sweeping else concerns
            if not await self._publisher.pattern(pattern, known, self._tally.matched(pattern.id)):
                self._look_again()

    async def _send_events(self) -> None:
        """They give way to all other work, until too many wait. The log has had each of them already."""
        await self._publisher.send_events(max(0, self._publisher.unsent_events - _MOST_UNSENT_EVENTS))
        while self._publisher.unsent_events and not self._enroller.is_behind:
            if (due := self._agenda.next_due(_now())) is not None and due <= _now():
                return
            await self._publisher.send_events(_EVENTS_AT_ONCE)

    def _left_behind_by(self, reporter: str) -> list[Concern]:
        return [concern for found in self._left_behind.values() for id, concern in found if id == reporter]

    def _is_busy(self) -> bool:
        return self._agenda.has_edits or self._enroller.is_behind

    def _take_stock(self, terms: Terms, result: Result) -> None:
        plan = result.plan
        # Not before the claim is in the ledger.
        if plan.at_start and self._store.entries.get(plan.name, NO_ENTRY).owner == plan.entry.owner:
            self._at_start[plan.name] = plan.at_start
        else:
            self._at_start.pop(plan.name, None)
        if plan.left_behind:
            self._left_behind[plan.name] = plan.left_behind
        elif not isinstance(plan.found, Concern):
            self._left_behind.pop(plan.name, None)
        patterns = plan.patterns if plan.found else ()
        self._tally.record(
            plan.name, {one.id: concerns_of(one, plan, result.failures, terms.suspended) for one in patterns}
        )
        # A refusal is tried again by the sweep. What was settled before an outage is left to it too.
        waiting = [one for one in result.failures.values() if one.reason in WORKING]
        waiting += [one for _, one in (*plan.concerns, *plan.left_behind) if one.reason is Reason.APPLYING]
        remains = plan.change and not result.deleted and plan.parts().keys() - result.failures.keys()
        unread = isinstance(plan.found, Concern) and plan.found.reason in WORKING and self._is_awaited(result)
        if plan.moving and not terms.suspended:
            self._agenda.retry(plan.name, _now(), _WHILE_MOVING)
        elif result.unfinished or waiting or unread or (remains and not terms.suspended):
            self._agenda.retry(plan.name, _now(), _SLOWEST_RETRY)
        else:
            self._agenda.settled(plan.name)
            if not result.failures:
                self._calm.note(plan)

    def _is_awaited(self, result: Result) -> bool:
        owner = result.plan.owner
        manifest = self._cache.policies.get(owner.id) if owner else None
        return manifest is not None and not is_applied(manifest)

    async def _throttle(self, outage: Concern | None, recheck: bool) -> None:
        """Checked once in each sweep too, so a throttle outlives neither a crash nor a broker's absence."""
        moving = any(entry.loans is not None for entry in self._store.entries.values())
        self._throttle_unsure |= recheck or moving != self._throttled
        # With the ledger lost, only the sweep finds the moves that are under way.
        if (
            outage
            or not self._throttle_unsure
            or (not moving and not self._throttled and self._agenda.is_sweeping)
        ):
            return
        try:
            await self._admin.throttle(moving)
            self._throttled, self._throttle_unsure = moving, False
        except UnreachableError as error:
            log.warning("the replication throttle of %s was not checked: %s", self._key, error)
            self._throttle_unsure = False
            self._look_again()

    async def _save(self) -> None:
        """What was only seen waits for a quiet moment."""
        if self._store.unsaved and not self._is_busy():
            try:
                await self._store.store()
            except Conflict:
                raise
            except KubeError as error:
                log.warning("the queue ledger of %s was not written: %s", self._key, error)

    def _look_again(self) -> None:
        self._sweep_at = min(self._sweep_at, _now() + _AFTER_TROUBLE)


def _now() -> float:
    return asyncio.get_running_loop().time()


def _interval(drift: Drift) -> float:
    try:
        return max(1.0, parse_duration(drift.interval).total_seconds())
    except ValueError:
        return parse_duration(Drift().interval).total_seconds()  # the cluster's own status names the fault
