"""Has the operator's webhooks judge objects, by dry runs. That takes no right to read the BrokerCluster."""

import asyncio
import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace
from http import HTTPStatus

from brokerconfig.admission.warnings import AdmissionWarning, WarningKind, parse_finding
from brokerconfig.api.base import Manifest
from brokerconfig.api.conditions import is_observed
from brokerconfig.catalog.findings import Finding
from brokerconfig.kube.cache import WATCHED
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import Json, Resource
from brokerconfig.manifests.objects import CLUSTER, Object
from brokerconfig.manifests.problems import InputProblem, Severity
from brokerconfig.preview.object_sets import cluster_of, object_set_of

_RESOURCES = {resource.kind: resource for resource in WATCHED}
_STALLING = (WarningKind.STALL, WarningKind.LEFT_OUT, WarningKind.NO_EFFECT, WarningKind.UNCHECKED)
_DENIAL = re.compile(r"(?:denied the request| is invalid): (?:\d+ faults:\n- )?(.*)", re.DOTALL)
# One operator reviews them all, and a review that waits too long is refused.
_AT_ONCE = 8


async def with_server_verdicts(
    client: KubeClient, objects: Sequence[Object], offline: Sequence[InputProblem]
) -> list[InputProblem]:
    """The problems that were found `offline`, completed by the server's."""
    given, server = object_set_of(objects), _Server(client)
    refused = {(problem.file, problem.subject) for problem in offline if problem.fails}
    ours = [obj for obj in given.values() if obj.kind in _RESOURCES]
    asked = [obj for obj in ours if (obj.file, f"{obj.kind}/{obj.identity.name}") not in refused]
    problems = [problem for problem in offline if not problem.unchecked]
    for obj, found in zip(asked, await server.judge_all(asked), strict=True):
        # The server sees one object among the stored ones, so the input knows better what will stall.
        is_judged = cluster_of(obj) in given
        problems += (problem for problem in found if not is_judged or problem.severity is Severity.DENIED)
    return problems


class _Server:
    def __init__(self, client: KubeClient) -> None:
        self._client, self._slots = client, asyncio.Semaphore(_AT_ONCE)
        self._is_served: dict[tuple[str, str], bool] = {}

    async def judge_all(self, objects: Sequence[Object]) -> list[list[InputProblem]]:
        async def judge(obj: Object) -> list[InputProblem]:
            async with self._slots:
                return await self._judge(obj)

        # A failure ends the command, so the others must have finished by then.
        results = await asyncio.gather(*map(judge, objects), return_exceptions=True)
        for error in (result for result in results if isinstance(result, BaseException)):
            raise error
        return [result for result in results if isinstance(result, list)]

    async def _judge(self, obj: Object) -> list[InputProblem]:
        resource, (_, namespace, name) = _RESOURCES[obj.kind], obj.identity
        stored = (
            await self._client.get(resource, namespace, name) if obj.body["metadata"].get("name") else None
        )
        try:
            if stored is None:
                result, texts = await self._client.dry_run_create(resource, namespace, _as_new(obj))
            else:
                patch = _as_edit(obj, stored)
                result, texts = await self._client.dry_run_patch(resource, namespace, name, patch)
        except KubeError as error:
            if error.status == HTTPStatus.NOT_FOUND and not await self._client.serves(resource):
                lack = f"this cluster does not know the kind {obj.kind}; install the operator's chart"
                raise KubeError(lack, error.status) from None
            if error.status != HTTPStatus.UNPROCESSABLE_ENTITY or not (denial := _DENIAL.search(str(error))):
                raise
            return [obj.problem(Severity.DENIED, parse_finding(text)) for text in denial[1].split("\n- ")]
        warnings = list(map(AdmissionWarning.parse, texts))
        is_reviewed = any(warning.kind is not WarningKind.ADVICE for warning in warnings)
        if not is_reviewed and obj.kind != CLUSTER and not await self._serves(resource, obj):
            message = (
                f"the operator does not serve the namespace {namespace}; ask to have it in watchNamespaces"
            )
            return [replace(obj.problem(Severity.STALLS, Finding("", message)), unchecked=True)]
        return [*_problems_in(obj, warnings), *(_standing_stall(obj, stored, result) if stored else ())]

    async def _serves(self, resource: Resource, obj: Object) -> bool:
        """A dry run also passes if no webhook is called. One for a cluster that cannot exist tells."""
        place = obj.kind, obj.identity.namespace
        if place not in self._is_served:
            name = f"probe-{secrets.token_hex(8)}"
            spec = {**obj.body["spec"], "clusterRef": {**obj.body["spec"]["clusterRef"], "name": name}}
            probe = {"metadata": {"name": name}, "spec": spec}
            _, texts = await self._client.dry_run_create(resource, obj.identity.namespace, probe)
            self._is_served[place] = any(name in text for text in texts)
        return self._is_served[place]


def _as_new(obj: Object) -> Json:
    metadata = obj.body["metadata"]
    kept = ("name", "generateName", "labels", "annotations")
    return {"metadata": {key: metadata[key] for key in kept if key in metadata}, "spec": obj.body["spec"]}


def _as_edit(obj: Object, stored: Json) -> list[Json]:
    """The spec is replaced as a whole, as in `plan`."""
    patch = [{"op": "add", "path": "/spec", "value": obj.body["spec"]}]
    for part in ("labels", "annotations"):
        merged = {**(stored["metadata"].get(part) or {}), **(obj.body["metadata"].get(part) or {})}
        patch.append({"op": "add", "path": f"/metadata/{part}", "value": merged})
    return patch


def _problems_in(obj: Object, warnings: Sequence[AdmissionWarning]) -> Iterator[InputProblem]:
    for warning in (warning for warning in warnings if warning.kind is not WarningKind.LIVE):
        problem = obj.problem(
            Severity.STALLS if warning.kind in _STALLING else Severity.WARNING, warning.finding
        )
        yield replace(problem, unchecked=warning.kind is WarningKind.UNCHECKED)


def _standing_stall(obj: Object, stored: Json, result: Json) -> Iterator[InputProblem]:
    """No webhook is called for an unchanged spec, so the status is its verdict."""
    old, new = Manifest.of(stored), Manifest.of(result)
    if (old.spec, old.annotations) != (new.spec, new.annotations):
        return
    if old.is_true("Stalled") and is_observed(old):
        stall = old.condition("Stalled")
        yield obj.problem(Severity.STALLS, Finding("", f"{stall.get('reason')}: {stall.get('message')}"))
    elif not old.is_true("Ready"):
        why = old.condition("Ready").get("message") or "the operator has not acted on it yet"
        finding = Finding("", f"is unchanged, and not ready: {why}")
        yield replace(obj.problem(Severity.WARNING, finding), unchecked=True)
