"""The real admission webhook, over the model's objects."""

from unittest import mock

from brokerconfig.admission import context, reviewer
from brokerconfig.api.base import Manifest
from brokerconfig.kube.cache import Cache
from brokerconfig.kube.resources import BROKER_CLUSTERS, BROKER_OVERRIDES, PODS, STATEFUL_SETS
from brokerconfig.platforms.interface import Platforms
from brokerconfig.platforms.statefulset.platform import StatefulSetPlatform
from tests.simulation import clock
from tests.simulation.manifests import NAMESPACE


class Webhook:
    """Reviews what was written since it was made, against the objects as they were then.

    A denied write stays stored, as if the webhook had been bypassed, so the reconciler meets it too.
    """

    def __init__(self, store):
        self._store = store
        self._before = {
            (resource, body["metadata"]["name"]): body
            for resource in (BROKER_CLUSTERS, BROKER_OVERRIDES, PODS, STATEFUL_SETS)
            for body in store.list(resource)
        }

    async def review(self):
        """Each spec that was written, with the answer to it. No virtual time passes."""
        answers = []
        for resource in (BROKER_CLUSTERS, BROKER_OVERRIDES):
            for new in self._store.list(resource):
                old = self._before.get((resource, new["metadata"]["name"]))
                if old is None or old["spec"] != new["spec"]:
                    answers.append((new["spec"], await self._answer(resource, new, old)))
        return answers

    async def get(self, resource, namespace, name):
        """As the reviewer's client."""
        return self._store.get(resource, name)

    async def _answer(self, resource, new, old):
        cache, platform = Cache(), StatefulSetPlatform()
        for (kind, name), body in self._before.items():
            (platform if kind in platform.watched else cache).observe(kind, NAMESPACE, name, body)
        with (
            mock.patch.object(reviewer, "datetime", mock.Mock(now=lambda _: clock.date())),
            # The webhook only logs a failure of the planner.
            mock.patch.object(context.log, "error", side_effect=AssertionError("the edit was not planned")),
        ):
            return await reviewer.Reviewer(self, cache, Platforms(platform, external=None)).review(
                resource, Manifest.of(new), Manifest.of(old) if old else None
            )
