"""The kinds of object that the operator touches, and their URLs."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

Json = dict[str, Any]


@dataclass(frozen=True)
class Resource:
    group: str
    version: str
    plural: str
    kind: str

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def api_path(self) -> str:
        return f"/apis/{self.api_version}" if self.group else f"/api/{self.api_version}"

    def path(self, namespace: str | None, name: str | None = None) -> str:
        """The URL path. No namespace means all of them, or a kind that has none."""
        # Names can come from a spec, so none may step out of its own path segment.
        if {namespace, name} & {"", ".", ".."}:
            raise ValueError(f"{namespace!r}/{name!r} cannot name a {self.kind}")
        segments = [] if namespace is None else ["namespaces", namespace]
        segments += [self.plural] if name is None else [self.plural, name]
        return "/".join([self.api_path, *(quote(segment, safe="") for segment in segments)])


BROKER_CLUSTERS = Resource("brokerconfig.dev", "v1alpha1", "brokerclusters", "BrokerCluster")
BROKER_OVERRIDES = Resource("brokerconfig.dev", "v1alpha1", "brokeroverrides", "BrokerOverride")
QUEUE_POLICIES = Resource("brokerconfig.dev", "v1alpha1", "queuepolicies", "QueuePolicy")
BROKER_USERS = Resource("brokerconfig.dev", "v1alpha1", "brokerusers", "BrokerUser")
STATEFUL_SETS = Resource("apps", "v1", "statefulsets", "StatefulSet")
CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")
PODS = Resource("", "v1", "pods", "Pod")
SECRETS = Resource("", "v1", "secrets", "Secret")
SERVICES = Resource("", "v1", "services", "Service")
SERVICE_ACCOUNTS = Resource("", "v1", "serviceaccounts", "ServiceAccount")
NETWORK_POLICIES = Resource("networking.k8s.io", "v1", "networkpolicies", "NetworkPolicy")
EVENTS = Resource("", "v1", "events", "Event")
LEASES = Resource("coordination.k8s.io", "v1", "leases", "Lease")
WEBHOOK_CONFIGURATIONS = Resource(
    "admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration"
)
