"""The edits of a StatefulSet that Kubernetes refuses."""

from collections.abc import Iterator

from brokerconfig.catalog.findings import Finding
from brokerconfig.platforms.statefulset.pods import Body
from brokerconfig.platforms.statefulset.templates import is_more, template_changes

_GROW = "to grow the volumes, follow docs/tasks/grow-a-disk.md"
_RECREATE = "keep the old value, or first delete the StatefulSet with --cascade=orphan, which leaves its pods"
_CLAIMS = "volumeClaimTemplates"


def refused_edits(old: Body, new: Body) -> Iterator[Finding]:
    """Takes the specs."""
    for change in template_changes(_immutable(old), _immutable(new)):
        values = str(change).removeprefix(f"{change.field} ")
        refusal = f"Kubernetes refuses {'a change' if change.hidden else values} in a StatefulSet that exists"
        if change.field.endswith(".requests.storage") and change.old and change.new:
            fix = _GROW if is_more(change.new, change.old) else "a volume cannot shrink, so keep the old size"
        else:
            fix = _RECREATE if change.field.startswith("podManagementPolicy") else "keep the old value"
        yield Finding(f"spec.{change.field}", f"{refusal}; {fix}")


def _immutable(spec: Body) -> Body:
    """The API server adds a kind and a status to each claim."""
    claims = spec.get(_CLAIMS) or ()
    return {
        "serviceName": spec.get("serviceName"),
        "selector": spec.get("selector"),
        "podManagementPolicy": spec.get("podManagementPolicy") or "OrderedReady",
        _CLAIMS: [{part: claim.get(part) for part in ("metadata", "spec")} for claim in claims],
    }
