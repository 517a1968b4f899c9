"""Reads which queues another operator's objects claim."""

from collections.abc import Mapping

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.engines.observations import Feature
from brokerconfig.engines.other_operators import Reservations, Selection
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.custom_objects import is_lasting, pages_of
from brokerconfig.kube.errors import KubeError


class ReservedQueues:
    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self.claimants: Mapping[str, str] = {}
        """By queue: the object that claims it, as of the last complete list."""
        self.doubt: Problem | None = None
        """Why there may be more."""

    async def refresh(self, reservations: Reservations) -> None:
        if why := reservations.limits.get(Feature.QUEUES):
            self.claimants, self.doubt = {}, Problem(Reason.UNSUPPORTED, why)
            return
        claimants: dict[str, str] = {}
        for selection in reservations.queue_objects:
            try:
                async for page in pages_of(self._client, selection):
                    claimants.update(reservations.queues(page))
            except KubeError as error:
                self.doubt = unlisted(selection, error)
                return
        self.claimants, self.doubt = claimants, None


def unlisted(selection: Selection, error: KubeError) -> Problem:
    fault = f"the {selection.kind.kind}s of the namespace {selection.namespace} cannot be listed"
    if not is_lasting(error):
        return Problem(Reason.APPLYING, f"{fault}: {error}")
    why = (
        "add that namespace to watchNamespaces in the operator's chart"
        if error.status == 403
        else "install their CRD"
    )
    fix = f"{why}, or list the queues that have none in spec.external.assumeUnmanaged.queues"
    return Problem(Reason.UNSUPPORTED, f"{fault}; {fix}")
