"""The real process, with the chart's webhooks and its RBAC narrowed to two namespaces."""

import json
from collections.abc import Callable, Iterator
from subprocess import CompletedProcess

import pytest

from devtools.apiserver import ApiServer
from tests.apiserver.operator_process import operator_process
from tests.apiserver.queues.brokers import Outsider
from tests.apiserver.queues.workloads import API, adopt_brokers

HOME, TEAM = "queues-home", "queues-team"
Kubectl = Callable[..., CompletedProcess[str]]


@pytest.fixture(scope="module")
def kubectl(api_server: ApiServer, ports: list[int]) -> Iterator[Kubectl]:
    selector = {"matchLabels": {"kubernetes.io/metadata.name": TEAM}}
    access = [{"namespaceSelector": selector, "queues": ["team.*"], "allowDelete": True}]
    with operator_process(api_server, values={"watchNamespaces": [HOME, TEAM]}):
        adopt_brokers(api_server, HOME, ports, queueAccess=access)
        yield lambda *words, **options: api_server.kubectl(f"--namespace={TEAM}", *words, **options)


def apply(kubectl: Kubectl, name: str, **spec: object) -> CompletedProcess[str]:
    spec = {"clusterRef": {"name": "orders", "namespace": HOME}, **spec}
    body = {"apiVersion": API, "kind": "QueuePolicy", "metadata": {"name": name}, "spec": spec}
    return kubectl("apply", "--filename=-", input=json.dumps(body), check=False)


async def test_a_team_creates_edits_and_deletes_its_queue(kubectl: Kubectl, kafka: Outsider) -> None:
    wait = ("wait", "qp/team.audit", "--for=condition=Applied", "--timeout=60s")
    apply(kubectl, "team.audit", partitions=2, replicas=3, deletionPolicy="Delete")
    kubectl(*wait)
    assert len(await kafka.replicas("team.audit")) == 2

    assert "cannot be taken away" in apply(kubectl, "team.audit", partitions=1).stderr
    edited = apply(kubectl, "team.audit", retention={"maxAge": "1h"}, deletionPolicy="Delete")
    assert "live: retention.ms unset -> 1h (queue team.audit)" in edited.stderr
    assert "discards data" in edited.stderr
    kubectl(*wait)
    assert await kafka.keys("team.audit") == {"retention.ms": "3600000"}

    kubectl("delete", "qp/team.audit", "--timeout=60s")
    assert await kafka.replicas("team.audit") == []


def test_a_mistake_is_refused_and_a_missing_right_is_a_warning(kubectl: Kubectl) -> None:
    refused = apply(kubectl, "team.typo", config={"log.retention.hours": 1}, retention={"maxBytes": "lots"})
    assert refused.returncode == 1
    assert "did you mean retention.ms?" in refused.stderr
    assert "spec.retention.maxBytes" in refused.stderr

    assert "will have no effect" in apply(kubectl, "theirs").stderr
    kubectl("wait", "qp/theirs", "--for=condition=Stalled", "--timeout=60s")


def test_a_policy_cannot_turn_to_another_queue(kubectl: Kubectl) -> None:
    apply(kubectl, "team.fixed")
    assert "queue is immutable" in apply(kubectl, "team.fixed", queue="team.other").stderr
    assert "match cannot be added" in apply(kubectl, "team.fixed", match="team.*").stderr


async def test_a_tenant_is_held_to_what_the_brokers_really_pass_on(kubectl: Kubectl, kafka: Outsider) -> None:
    """The BrokerCluster's default is three replicas, but these brokers run a file of their own, with one."""
    apply(kubectl, "team.lone")
    kubectl("wait", "qp/team.lone", "--for=condition=Stalled", "--timeout=60s")
    assert "a topic with one replica" in kubectl("get", "qp/team.lone", "--output=json").stdout
    assert await kafka.replicas("team.lone") == []

    refused = apply(kubectl, "team.files", replicas=3, config={"segment.ms": 1})
    assert (refused.returncode, "spec.config.segment.ms: NotPermitted" in refused.stderr) == (1, True)
