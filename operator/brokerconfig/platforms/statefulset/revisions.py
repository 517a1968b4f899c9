"""The pod templates of a StatefulSet's pods, which Kubernetes keeps as ControllerRevisions."""

from collections.abc import Iterable

from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import Json, Resource
from brokerconfig.platforms.statefulset.templates import template_changes
from brokerconfig.platforms.statefulset.topology import StatefulSet
from brokerconfig.platforms.topology import FieldChange, Pod

_REVISIONS = Resource("apps", "v1", "controllerrevisions", "ControllerRevision")


async def list_templates(client: KubeClient, namespace: str, stateful_set: StatefulSet) -> dict[str, Json]:
    """The present and earlier pod templates, by revision."""
    revisions = await client.list(_REVISIONS, namespace, stateful_set.selector)
    return {revision["metadata"]["name"]: _template_in(revision) for revision in revisions}


async def read_template(client: KubeClient, namespace: str, revision: str) -> Json | None:
    """None if it cannot be read. It only adds to a message, so that must hold nothing up."""
    try:
        found = await client.get(_REVISIONS, namespace, revision) if revision else None
    except KubeError:
        return None
    return _template_in(found) if found else None


def _template_in(revision: Json) -> Json:
    template = ((revision.get("data") or {}).get("spec") or {}).get("template") or {}
    return {key: value for key, value in template.items() if key != "$patch"}


class PendingChanges:
    """What each StatefulSet's outdated pods lack. A revision never changes, so it is read once."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], tuple[list[str], tuple[FieldChange, ...]]] = {}

    async def of(
        self, client: KubeClient, namespace: str, stateful_set: StatefulSet, pods: Iterable[Pod]
    ) -> tuple[FieldChange, ...]:
        running = {pod.template for pod in pods if pod.owner == stateful_set.name}
        revisions = [stateful_set.template, *sorted(running - {stateful_set.template})]
        known = self._known.get((namespace, stateful_set.name))
        if known and known[0] == revisions:
            return known[1]
        if len(revisions) == 1:
            return ()
        read = [await read_template(client, namespace, revision) for revision in revisions]
        if len(templates := [template for template in read if template]) < len(read):
            return ()
        found = (change for old in templates[1:] for change in template_changes(old, templates[0]))
        changes = tuple(dict.fromkeys(found))
        self._known[namespace, stateful_set.name] = revisions, changes
        return changes

    def forget(self, namespace: str, name: str) -> None:
        self._known.pop((namespace, name), None)
