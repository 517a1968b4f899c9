"""Asks an external cluster for its brokers."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import ClassVar

from brokerconfig.api import names
from brokerconfig.api.base import Manifest
from brokerconfig.api.problems import Problem, whole
from brokerconfig.api.secrets import Secrets
from brokerconfig.api.status import Reason
from brokerconfig.catalog.findings import Finding
from brokerconfig.config.access import credential_problems, credentials
from brokerconfig.config.clusters import Cluster, try_cluster
from brokerconfig.config.grants import Grants, Identities
from brokerconfig.engines.discovery import Discovery, Seeds
from brokerconfig.engines.interface import Admin
from brokerconfig.engines.observations import NotPermittedError, UnreachableError, WrongClusterError
from brokerconfig.engines.targets import AllowedHosts
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import Json, Resource
from brokerconfig.platforms.external.hosts import HostList, HostRules
from brokerconfig.platforms.external.namespaces import NamespaceReader
from brokerconfig.platforms.external.topology import ExternalBrokers, known_nodes, node_of, pod_of
from brokerconfig.platforms.interface import Platform, Workloads
from brokerconfig.platforms.topology import Pod
from brokerconfig.state.ledger import Ledger

# Each has its connections, and a thread while its name is looked up.
_MOST_BROKERS = 1000


class ExternalPlatform(Platform):
    watched: ClassVar[Mapping[Resource, str | None]] = {}

    def __init__(self, client: KubeClient, listed: HostList, identities: Identities | None = None) -> None:
        self._namespaces = NamespaceReader(client)
        self._listed, self._identities = listed, identities or Identities()

    def observe(self, resource: Resource, namespace: str, name: str, body: Json | None) -> list[ClusterKey]:
        return []

    def cached_topology(self, key: ClusterKey) -> ExternalBrokers:
        return ExternalBrokers()

    def cached_pods(self, key: ClusterKey) -> dict[str, Pod]:
        return {}

    def for_pass(self, client: KubeClient, key: ClusterKey, uncached: bool) -> Workloads:
        return Attachment(self._rules(key.namespace), self.grants(key.namespace))

    def warnings(self, manifest: Manifest) -> Iterator[Finding]:
        cluster, rules = try_cluster(manifest), self._rules(manifest.namespace)
        for address in cluster.addresses if cluster else ():
            if not rules.may_qualify(address.host):
                message = (
                    f"NotPermitted: add {address.host} to externalHosts in the values of the operator's chart"
                )
                yield Finding("spec.external.bootstrap", message)

    def grants(self, namespace: str) -> Grants:
        return Grants(namespace, self._rules(namespace), self._identities)

    def _rules(self, namespace: str) -> HostRules:
        return HostRules(self._listed, namespace, partial(self._namespaces.read, namespace))


class Attachment(Workloads):
    allowed_hosts: AllowedHosts

    def __init__(self, allowed_hosts: AllowedHosts, grants: Grants | None = None) -> None:
        self.allowed_hosts, self._grants = allowed_hosts, grants or Grants()

    async def members(
        self, cluster: Cluster, ledger: Ledger, secrets: Secrets, admin: Admin
    ) -> tuple[ExternalBrokers, dict[str, Pod]]:
        assert cluster.spec.external
        expected, known = cluster.spec.external.cluster_id or ledger.cluster_id, known_nodes(ledger)
        # Without its Secret, a connection would be tried with no TLS.
        if (lacking := list(credential_problems(cluster, secrets))) or not cluster.addresses:
            return ExternalBrokers(known, trouble=lacking), {}
        login = credentials(cluster.spec.admin, secrets, self._grants)
        earlier = known if expected == ledger.cluster_id else ()
        forgotten = cluster.manifest.annotations.get(names.FORGET_ANNOTATION, "").replace(",", " ").split()
        try:
            found = await admin.discover(
                Seeds(cluster.addresses, login, self.allowed_hosts, expected, earlier, forgotten)
            )
        except WrongClusterError as error:
            return ExternalBrokers(known, trouble=[Problem(Reason.CLUSTER_MISMATCH, str(error))]), {}
        except UnreachableError as error:
            reason = (
                Reason.NOT_PERMITTED if isinstance(error, NotPermittedError) else Reason.BROKER_UNREACHABLE
            )
            return ExternalBrokers(known, trouble=[Problem(reason, str(error))]), {}
        if objection := _objection(found, expected):
            return ExternalBrokers(known, trouble=[objection]), {}
        nodes = [node_of(member, cluster.manifest.namespace, earlier) for member in found.members]
        return ExternalBrokers(nodes, found.cluster_id), {
            member.name: pod_of(member) for member in found.members
        }

    async def forbidden(self, silent: Iterable[Pod]) -> Sequence[Problem]:
        return list(filter(None, await asyncio.gather(*map(self._refusal, silent))))

    async def _refusal(self, pod: Pod) -> Problem | None:
        try:
            await self.allowed_hosts.resolve(pod.ip)
        except NotPermittedError as error:
            message = f"broker {pod.name} advertises an address that the operator may not dial: {error}"
            return Problem(Reason.NOT_PERMITTED, message, whole([pod.name]))
        except UnreachableError:
            pass  # the broker's own status says so
        return None


def _objection(found: Discovery, expected_id: str | None) -> Problem | None:
    if not found.cluster_id:
        message = (
            "the cluster tells no id, so it cannot be told from another, and nothing is written; "
            "correct spec.external.bootstrap, or give the cluster an id"
        )
        return Problem(Reason.UNSUPPORTED, message)
    if len(found.members) > _MOST_BROKERS:
        message = f"the cluster lists {len(found.members)} brokers, and at most {_MOST_BROKERS} are served"
        return Problem(Reason.UNSUPPORTED, message)
    if expected_id not in (None, found.cluster_id):
        message = (
            f"the address leads to the cluster {found.cluster_id}, not to {expected_id}, so nothing is "
            "written; correct spec.external.bootstrap, or set spec.external.clusterId to "
            f"{found.cluster_id} to manage that cluster"
        )
        return Problem(Reason.CLUSTER_MISMATCH, message)
    return None
