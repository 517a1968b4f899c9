"""Imports running StatefulSets, through the Kubernetes API alone. It only reads."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from brokerconfig.api import names
from brokerconfig.api.cluster import AdminAccess
from brokerconfig.api.parsing import did_you_mean
from brokerconfig.config import access
from brokerconfig.engines.importing import CannotImportError, FoundBroker, ImportSource, Place, RunningPod
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import Report, UnreachableError
from brokerconfig.engines.registry import find_importer
from brokerconfig.engines.targets import Credentials
from brokerconfig.importing import declared, pools
from brokerconfig.importing.assembling import ImportOutcome, ImportRequest, assemble, pool_version
from brokerconfig.importing.chart_values import as_chart_values
from brokerconfig.importing.files import source_of
from brokerconfig.importing.pools import ImportedPool, PoolMember
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import CONFIG_MAPS, PODS, STATEFUL_SETS, Json
from brokerconfig.kube.secrets import read_secret
from brokerconfig.kube.streams import PodStreams
from brokerconfig.manifests.objects import Object
from brokerconfig.platforms.statefulset.pods import read_pod
from brokerconfig.platforms.statefulset.topology import StatefulSet

_COMMAND_LINES = 'for p in /proc/[0-9]*; do echo; echo "$p"; cat "$p/cmdline" 2>/dev/null; done; true'
_PROCESS = re.compile(r"^(/proc/[0-9]+)\n", re.MULTILINE)
_HOW_TO_REACH = "--port, --ca-secret, --client-secret and --auth-secret say how to reach the brokers"


@dataclass(slots=True)
class _Pod(RunningPod):
    node: Node
    credentials: Credentials
    filed: Report | None
    ip: str
    containers: Sequence[Json]
    admin_port: int | None
    streams: PodStreams
    container: str

    def ports(self, *usual: int) -> Sequence[int]:
        declared = (port for container in self.containers for port in container.get("ports") or ())
        numbers = (port["containerPort"] for port in declared if port.get("protocol", "TCP") == "TCP")
        return [self.admin_port] if self.admin_port else list(dict.fromkeys([*usual, *numbers]))

    def forward(self, port: int) -> tuple[str, int]:
        return self.streams.forward(self.node.name, port)

    async def started_on(self, argument: str) -> ImportSource | None:
        for container in dict.fromkeys([self.container, *(other["name"] for other in self.containers)]):
            listing = await self.streams.run(self.node.name, container, "sh", "-c", _COMMAND_LINES)
            _, *parts = _PROCESS.split((listing or b"").decode(errors="replace"))
            for process, line in zip(parts[::2], parts[1::2], strict=True):
                if found := re.search(argument, line.replace("\0", "\n"), re.MULTILINE):
                    path = found[1] if found[1].startswith("/") else f"{process}/cwd/{found[1]}"
                    if data := await self.streams.run(self.node.name, container, "cat", path):
                        self.container = container
                        return source_of(f"{self.node.name}:{found[1]}", data)
        return None

    async def read(self, path: str) -> str | None:
        data = await self.streams.run(self.node.name, self.container, "cat", "--", path)
        return None if data is None else data.decode(errors="replace")


async def import_running(
    client: KubeClient, request: ImportRequest, wanted: Sequence[str], now: datetime, as_values: bool
) -> ImportOutcome:
    engine, namespace = request.engine, request.namespace or "default"
    bodies = [await _stateful_set(client, namespace, name) for name in dict.fromkeys(wanted)]
    workloads = [StatefulSet.of(body) for body in bodies]
    notes = []
    request = replace(request, name=request.name or workloads[0].cluster or workloads[0].name)
    if cluster := await declared.declared_cluster(client, request):
        await declared.require_rest(client, cluster)
        request = declared.with_its_spec(request, cluster)
    if not request.version:
        containers = (found for body in bodies for found in body["spec"]["template"]["spec"]["containers"])
        tags = (container["image"].partition("@")[0].rpartition(":")[2] for container in containers)
        versions = (pool_version(engine, tag) for tag in tags)
        request = replace(request, version=next(filter(None, versions), ""))
    if not request.version and len(engine.versions) > 1:
        notes.append(f"no image's tag tells the version, so {engine.versions[-1]} is assumed; pass --version")

    credentials = await _credentials(client, namespace, request)
    async with contextlib.aclosing(PodStreams(client, namespace)) as streams:
        groups = [await _pods(client, request, workload, credentials, streams) for workload in workloads]
        pods = [pod for group in groups for pod in group]
        try:
            found = await find_importer(engine.name).read_running(pods, request.catalog_version)
        except UnreachableError as error:
            raise CannotImportError(
                streams.refusal or f"{streams.reworded(str(error))}; {_HOW_TO_REACH}"
            ) from None

    # Again, since a roll may have begun meanwhile.
    if cluster and (latest := await declared.declared_cluster(client, request)):
        await declared.require_rest(client, latest)

    if cluster:
        request = await declared.spare_declared_users(client, request, found)

    brokers = iter(found.brokers)
    laid_out = [
        _pool(request.name, workload, [(pod, next(brokers)) for pod in group])
        for workload, group in zip(workloads, groups, strict=True)
    ]
    if missing := pools.missing_role(engine, laid_out):
        raise CannotImportError(
            f"no pod has the role {missing}; name its StatefulSet with another --statefulset"
        )
    pools.name_pools(laid_out)
    if cluster:
        declared.keep_pools(laid_out, cluster)
    for workload in workloads:
        if workload.cluster == request.name:
            notes.append(f"{workload.name} has opted in already; compare with what is declared by `plan`")
        elif not as_values:  # the chart opts the StatefulSets in itself
            label = f"{names.CLUSTER_LABEL}={request.name}"
            notes.append(f"to opt in: kubectl -n {namespace} label statefulset {workload.name} {label}")
    found.notes += notes
    outcome = assemble(request, found, laid_out, [Object.of(body, namespace) for body in bodies], now)
    return await as_chart_values(client, namespace, outcome) if as_values else outcome


async def _stateful_set(client: KubeClient, namespace: str, name: str) -> Json:
    if body := await client.get(STATEFUL_SETS, namespace, name):
        return body
    others = [body["metadata"]["name"] for body in await client.list(STATEFUL_SETS, namespace)]
    fix = did_you_mean(name, others) if others else "name another with -n"
    raise CannotImportError(f"there is no StatefulSet {name} in the namespace {namespace}; {fix}")


async def _credentials(client: KubeClient, namespace: str, request: ImportRequest) -> Credentials:
    """From the same Secrets as the operator will read, so that what works here works there."""
    admin = AdminAccess.model_validate(request.admin)
    wanted = access.secrets_of(admin)
    secrets = {name: secret for name in wanted if (secret := await read_secret(client, namespace, name))}
    credentials = access.credentials(admin, secrets)
    if wanted and credentials == Credentials():
        raise CannotImportError(
            f"cannot use the Secret {' or '.join(wanted)}: each needs the label {names.READABLE_LABEL}=true, "
            "and ca.crt, or tls.crt and tls.key, or username and password"
        )
    return credentials


async def _pods(
    client: KubeClient,
    request: ImportRequest,
    workload: StatefulSet,
    credentials: Credentials,
    streams: PodStreams,
) -> list[_Pod]:
    engine, namespace = request.engine, request.namespace or "default"
    if not workload.ordinals:
        raise CannotImportError(f"StatefulSet {workload.name} has no pods; scale it up, or import its files")
    pods = []
    for ordinal in workload.ordinals:
        name = f"{workload.name}-{ordinal}"
        body = await client.get(PODS, namespace, name)
        if body is None or not (pod := read_pod(body)).running:
            raise CannotImportError(
                f"pod {name} is not running, so its keys cannot be read; wait until it is"
            )
        config_map = await client.get(CONFIG_MAPS, namespace, pod.mounted) if pod.mounted else None
        text = ((config_map or {}).get("data") or {}).get(engine.file_name(name))
        filed = engine.read_file(engine.catalog(request.catalog_version), text) if text else None
        fqdn = f"{name}.{workload.service}.{namespace}.svc"
        node = Node(name, namespace, "", ordinal, ordinal, engine.roles.default, fqdn)
        containers, port = body["spec"]["containers"], request.admin.get("port")
        pods.append(_Pod(node, credentials, filed, pod.ip, containers, port, streams, pod.container))
    return pods


def _pool(cluster: str, workload: StatefulSet, found: Sequence[tuple[_Pod, FoundBroker]]) -> ImportedPool:
    (pod, first), *_ = found
    first_id = 0 if first.id is None else first.id - pod.node.ordinal
    ours = re.fullmatch(rf"{re.escape(cluster)}-(.+)-config", workload.mounted or "")
    pool = ImportedPool(ours[1] if ours else "", workload.name, first.roles, first_id, first.group)
    for pod, broker in found:
        id = first_id + pod.node.ordinal
        if first_id < 0 or broker.id not in (None, id) or broker.group != pool.group:
            raise CannotImportError(
                f"does not fit in a pool, whose pods are of one group and have the ids firstId + ordinal; "
                f"it has the id {broker.id}{f' in {broker.group}' if broker.group else ''}",
                Place(pod.node.name),
            )
        if not set(broker.roles) <= set(pool.roles):
            raise CannotImportError(
                f"has other roles than {first.source}, so one pool cannot hold both", Place(pod.node.name)
            )
        pool.members.append(
            PoolMember(broker, replace(pod.node, id=id, roles=pool.roles, group=pool.group), pod.ip)
        )
    return pool
