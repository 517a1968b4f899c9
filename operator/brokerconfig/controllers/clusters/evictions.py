"""Classifies a refused eviction: the operator must wait, or a person must change something."""

from brokerconfig.api.status import Reason
from brokerconfig.kube.errors import KubeError, TooManyRequests
from brokerconfig.planning.problems import Problem, whole

_BUDGET_CAUSE = "DisruptionBudget"
# Only their text tells these two errors from any other 500.
_SEVERAL_BUDGETS = "more than one PodDisruptionBudget"
_WEBHOOK_DENIAL = "denied the request"
# RBAC answers 403. By default a webhook denies with 400, and an admission policy with 422.
_DENIALS = (400, 403, 422)


def is_held_by_budget(error: KubeError) -> bool:
    return _BUDGET_CAUSE in error.causes


def refusal_problem(error: KubeError, namespace: str, pod: str) -> Problem | None:
    """None if the call failed without a refusal."""
    reason = Reason.EVICTION_REFUSED
    if is_held_by_budget(error):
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
