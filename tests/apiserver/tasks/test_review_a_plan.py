"""A reviewer's page, and what the operator says of a new pod template under Kubernetes' own controller."""

import asyncio
import contextlib
import json
import os
import re

import pytest

from devtools import REPO
from devtools.apiserver import with_our_crds
from devtools.waiting import wait_for
from tests.apiserver.controller_manager import running_controller
from tests.apiserver.operator_process import operator_process
from tests.apiserver.queues.brokers import VERSION, Outsider, running_brokers
from tests.apiserver.queues.workloads import RUNNING
from tests.task_pages import TaskPage, local_shell
from tests.unit.cli.calling import call, cluster, stateful_set, stream

PAGE = "tasks/review-a-plan.md"


def test_the_page(tmp_path):
    (tmp_path / "charts").symlink_to(REPO / "charts")
    page = TaskPage(PAGE, tmp_path, local_shell(os.devnull, tmp_path))
    for naming in ("after.yaml --against before.yaml", "storage.size", "min.insync.replicas", "render"):
        page.follow(naming)
    page.assert_finished()


@pytest.fixture
def server(tmp_path):
    """Its own, since the controller would make pods for other tests' StatefulSets."""
    with (
        with_our_crds(tmp_path / "apiserver") as found,
        running_controller(found, "statefulset-controller"),
        operator_process(found),
    ):
        yield found


def workload(heap, password, replicas=1):
    body = stateful_set(replicas)
    variables = {"KAFKA_HEAP_OPTS": f"-Xms{heap} -Xmx{heap}", **({"PASSWORD": password} if password else {})}
    (container,) = body["spec"]["template"]["spec"]["containers"]
    container["env"] = [{"name": name, "value": value} for name, value in variables.items()]
    return body


def test_the_apply_and_the_approval_say_what_the_new_template_changes(server, tmp_path):
    def apply(*objects):
        return server.kubectl("apply", "--filename=-", input=stream(*objects)).stderr

    def status_with(text):
        def probe():
            said = call("status", "orders", "--kubeconfig", server.kubeconfig).stdout
            last[:] = [said]
            return text in said and said

        last = []
        try:
            return wait_for(f"the status to have {text}", probe, interval=0.5, timeout=40)
        except TimeoutError as error:
            error.add_note(last[0])
            raise

    with running_brokers(tmp_path, racks=("a",)) as (port,):
        apply(workload("1g", ""))
        server.kubectl("wait", "pod/orders-0", "--for=create")
        server.kubectl("patch", "pod/orders-0", "--subresource=status", "--patch", json.dumps(RUNNING))
        adopting = {"annotations": {"brokerconfig.dev/accept-changes": "*"}}
        spec = {"version": VERSION, "rollout": {"approval": "Manual"}, "admin": {"port": port}}
        apply(declared := cluster(started_with(port), adopting, **spec))
        status_with("Applied: applied on 1 broker")
        live = ("--live", "--pod=orders-0", "--kubeconfig", server.kubeconfig)
        files = json.loads(server.kubectl("get", "configmap/orders-main-config", "--output=json").stdout)
        assert (
            call("render", "-", *live, input=stream(declared)).stdout == files["data"]["orders-0.properties"]
        )

        warned = apply(workload("2g", ""))
        change = "spec.containers[kafka].env[KAFKA_HEAP_OPTS].value -Xms1g -Xmx1g -> -Xms2g -Xmx2g"
        assert f"Warning: restart: pod template: {change} (1 broker)" in warned
        assert "the restarts wait for approval" in warned
        (shown,) = re.findall(r"```text\n(.*)\n", (REPO / "docs" / PAGE).read_text())
        assert re.search(".*".join(map(re.escape, shown.split("..."))), status_with(change))

        assert "hunter2" not in apply(workload("2g", "hunter2")) + status_with("env[PASSWORD].value unset")
        # The pod still has the first template, and more replicas change no template.
        assert apply(workload("1g", "")) == ""
        status_with("Applied: applied on 1 broker")
        assert apply(workload("1g", "", replicas=2)) == ""


def started_with(port):
    """The keys that adoption cannot leave to the operator's defaults."""

    async def read():
        with contextlib.closing(Outsider([port])) as kafka:
            return await kafka.started_with(0)

    started = asyncio.run(read())
    internal = ("offsets.topic.num.partitions", "share.coordinator.state.topic.num.partitions")
    return {key: started[key] for key in ("listeners", "log.dirs", *internal)}
