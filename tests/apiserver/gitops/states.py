"""An object of each kind in every state, with the conditions that the operator would give it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from brokerconfig.api.base import Manifest
from brokerconfig.api.conditions import conditions
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason

SPECS = {
    "BrokerCluster": {"engine": "kafka", "version": "4.3", "pools": [{"name": "main", "statefulSet": "a"}]},
    "BrokerOverride": {"clusterRef": {"name": "a"}, "target": {"all": True}, "config": {}},
    "QueuePolicy": {"clusterRef": {"name": "a"}},
    "BrokerUser": {"clusterRef": {"name": "a"}},
}


@dataclass(frozen=True)
class State:
    name: str
    reasons: Sequence[Reason]
    kstatus: str
    argocd: str
    observed: int | None = 1
    """The generation that its status describes, if it has one. The object's own is 1."""

    def manifest(self, kind):
        metadata = {"name": self.name.lower()}
        return {
            "apiVersion": "brokerconfig.dev/v1alpha1",
            "kind": kind,
            "metadata": metadata,
            "spec": SPECS[kind],
        }

    def status(self):
        if self.observed is None:
            return {"observedGeneration": -1}
        manifest = Manifest("", self.name, {}, generation=self.observed)
        problems = [Problem(reason, "the details") for reason in self.reasons]
        made = conditions(manifest, problems, datetime.now(UTC), applied="the details")
        return {
            "observedGeneration": self.observed,
            "conditions": [condition.model_dump(by_alias=True) for condition in made],
        }


def _each(reasons: Iterable[str], kstatus: str, argocd: str) -> list[State]:
    return [State(reason, [Reason(reason)], kstatus, argocd) for reason in reasons]


_NOT_STALLED = [
    *_each(["Expired", "AwaitingRestart", "AwaitingOverlap"], "Current", "Healthy"),
    *_each(["AwaitingApproval", "AwaitingWindow"], "Current", "Suspended"),
    *_each(["Suspended"], "InProgress", "Suspended"),
    *_each(["Drifted", "Contested"], "InProgress", "Degraded"),
    *_each(["Applying", "Restarting", "BrokerUnreachable", "ClusterNotFound"], "InProgress", "Progressing"),
    *_each(["UnderMinIsr", "Recovering"], "InProgress", "Progressing"),
    *_each(["ChangingQuorum", "Moving", "Upgrading"], "InProgress", "Progressing"),
    *_each((reason for reason in Reason if reason.startswith("WaitingFor")), "InProgress", "Progressing"),
]
STATES = [
    State("Applied", [], "Current", "Healthy"),
    State("new", [], "InProgress", "Progressing", observed=None),
    State("edited-when-applied", [], "InProgress", "Progressing", observed=0),
    State("edited-when-stalled", [Reason.ROLLED_BACK], "InProgress", "Progressing", observed=0),
    State("stalled-in-a-roll", [Reason.RESTARTING, Reason.START_FAILED], "Failed", "Degraded"),
    State("held-and-applying", [Reason.AWAITING_APPROVAL, Reason.APPLYING], "InProgress", "Progressing"),
    State("held-and-drifted", [Reason.AWAITING_APPROVAL, Reason.DRIFTED], "InProgress", "Degraded"),
    *_NOT_STALLED,
    *_each(
        (reason for reason in Reason if all(reason != state.name for state in _NOT_STALLED)),
        "Failed",
        "Degraded",
    ),
]
