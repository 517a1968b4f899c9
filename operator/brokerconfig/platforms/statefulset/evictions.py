"""Evicts a pod, and classifies a refusal: the operator must wait, or a person must change something."""

from brokerconfig.api.problems import Problem, whole
from brokerconfig.api.status import Reason
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, KubeError, NotFound, TooManyRequests
from brokerconfig.kube.resources import PODS
from brokerconfig.platforms.interface import Eviction
from brokerconfig.platforms.topology import Pod

_BUDGET_CAUSE = "DisruptionBudget"
# Only their text tells these two errors from any other 500.
_SEVERAL_BUDGETS = "more than one PodDisruptionBudget"
_WEBHOOK_DENIAL = "denied the request"
# RBAC answers 403. By default a webhook denies with 400, and an admission policy with 422.
_DENIALS = (400, 403, 422)


async def evict(client: KubeClient, namespace: str, pod: Pod) -> Eviction:
    # Kubernetes charges the PodDisruptionBudget before it checks the preconditions. An eviction that then
    # fails uses up the budget for two minutes. So skip an eviction that is bound to fail.
    latest = await client.get(PODS, namespace, pod.name)
    if latest is None or latest["metadata"]["resourceVersion"] != pod.resource_version:
        return Eviction()
    try:
        await client.evict(namespace, pod.name, pod.uid, pod.resource_version)
    except (Conflict, NotFound):
        return Eviction()
    except KubeError as error:
        if (refusal := _refusal(error, namespace, pod.name)) is None:
            raise
        return Eviction(refusal=refusal, by_budget=_BUDGET_CAUSE in error.causes)
    return Eviction(accepted=True)


def _refusal(error: KubeError, namespace: str, pod: str) -> Problem | None:
    """None if the call failed without a refusal."""
    reason = Reason.EVICTION_REFUSED
    if _BUDGET_CAUSE in error.causes:
        reason = Reason.WAITING_FOR_SAFETY
        message = f"cannot restart yet: a PodDisruptionBudget forbids it: {error.causes[_BUDGET_CAUSE]}"
    elif isinstance(error, TooManyRequests):
        reason = Reason.WAITING_FOR_SAFETY if _WEBHOOK_DENIAL in str(error) else Reason.APPLYING
        message = f"cannot restart yet: {error}"
    elif _SEVERAL_BUDGETS in str(error):
        message = (
            f"cannot restart: Kubernetes evicts no pod that has {_SEVERAL_BUDGETS}; list them with "
            f"`kubectl -n {namespace} get pdb`, and let only one select the brokers"
        )
    elif error.status in _DENIALS or _WEBHOOK_DENIAL in str(error):
        message = f"cannot restart: {error}; allow the operator to evict the brokers' pods"
    else:
        return None
    return Problem(reason, f"{pod} {message}", whole([pod]))
