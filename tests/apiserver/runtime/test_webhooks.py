import json
import ssl
from base64 import b64decode
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPSConnection

import pytest

from devtools.apiserver import ApiServer
from devtools.waiting import wait_for
from tests.apiserver.monitoring.scraping import metric
from tests.apiserver.operator_process import Replica
from tests.apiserver.runtime.scene import Scene, new_scene, policy, said, wait_until_said


@pytest.fixture(scope="module")
def served(api_server: ApiServer) -> Iterator[Scene]:
    with new_scene(api_server) as made:
        yield made


@pytest.fixture(scope="module")
def replica(served: Scene) -> Iterator[Replica]:
    with served.start("--log-level=debug") as started:
        started.wait_until_ready()
        served.release.wait_until_called()
        yield started


def test_a_denial_is_a_422_with_every_fault_and_the_warnings(served: Scene, replica: Replica) -> None:
    faults = ["spec.a: too low", "spec.b: did you mean c?"]
    bad = policy("bad", faults=json.dumps(faults), warnings=json.dumps(["mind this"]))

    answer = served.apply(bad, check=False)

    assert "2 faults:\n- spec.a: too low\n- spec.b: did you mean c?" in answer.stderr
    assert "Warning: mind this" in answer.stderr
    assert "422 Unprocessable Entity" in served.apply(bad, "-v=6", check=False).stderr
    assert served.kubectl("get", "queuepolicy", "bad", check=False).returncode
    assert "too low" not in replica.log_file.read_text()


def test_a_warning_with_a_line_break_still_arrives(served: Scene, replica: Replica) -> None:
    answer = served.apply(policy("warned", warnings=json.dumps(["größe\n2"])), "--dry-run=server")
    assert "Warning: größe 2" in answer.stderr


def test_an_update_comes_with_the_old_object(served: Scene, replica: Replica) -> None:
    assert f"QueuePolicy in {served.namespace} had None" in served.apply(policy("grown", 3, echo="")).stderr
    assert f"QueuePolicy in {served.namespace} had 3" in served.apply(policy("grown", 6, echo="")).stderr


def test_an_internal_error_denies_and_quotes_no_input(served: Scene, replica: Replica) -> None:
    answer = served.apply(policy("broken", **{"raise": "hunter2"}), check=False)

    assert "could not check this object" in answer.stderr
    assert "a review of queuepolicies failed with ValueError" in said(replica)
    assert metric(replica, "brokerconfig_admission_reviews_total", kind="QueuePolicy", result="error") == 1
    assert "hunter2" not in answer.stderr + replica.log_file.read_text()


def test_an_update_of_more_than_a_mebibyte_is_reviewed(served: Scene, replica: Replica) -> None:
    for partitions in (1, 2):
        large = policy("large", partitions, echo="")
        large["spec"]["config"] = {"padding": "x" * 700_000}
        answer = served.apply(large, "--server-side")
    assert "had 1" in answer.stderr


def test_watched_objects_get_no_finalizer_annotation_or_status(served: Scene, replica: Replica) -> None:
    theirs = policy("theirs")
    theirs["metadata"]["finalizers"] = ["kopf.zalando.org/KopfFinalizerMarker"]
    written = json.loads(served.apply(theirs, "--output=json").stdout)
    wait_until_said(replica, "saw theirs")
    served.add_config_map("later")
    wait_until_said(replica, "saw later")

    assert json.loads(served.kubectl("get", "queuepolicy", "theirs", "--output=json").stdout) == written
    assert [line for line in replica.log() if line["logger"].startswith("kopf")] == []


def test_a_namespace_that_is_not_served_is_not_reviewed(served: Scene, replica: Replica) -> None:
    served.apply(
        policy("elsewhere", faults='["no"]'), "--dry-run=server", f"--namespace={served.release.name}"
    )


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/", "{}", 404),
        ("/validate/queuepolicy", "{}", 404),
        ("/validate/queuepolicies", "{", 400),
        ("/validate/queuepolicies", '{"request": {"resource": {"resource": "brokerclusters"}}}', 400),
    ],
)
def test_a_misdirected_or_garbled_request_is_never_allowed(
    served: Scene, replica: Replica, path: str, body: str, status: int
) -> None:
    field = "--output=jsonpath={.webhooks[0].clientConfig.caBundle}"
    bundle = served.kubectl("get", "validatingwebhookconfiguration", served.release.name, field).stdout
    context = ssl.create_default_context(cadata=b64decode(bundle).decode())
    with closing(HTTPSConnection("127.0.0.1", replica.webhook_port, context=context)) as connection:
        connection.request("POST", path, body)
        assert connection.getresponse().status == status


def test_with_the_operator_down_only_unchanged_specs_and_deletions_pass(scene: Scene) -> None:
    def refused(body: dict[str, object]) -> bool:
        return "failed calling webhook" in scene.apply(body, "--dry-run=server", check=False).stderr

    scene.release.uninstall()
    wait_for("the webhook to go", lambda: not refused(policy("kept")))
    scene.apply(policy("kept"))
    scene.apply(scene.release.webhooks)
    wait_for("a new object to be refused", lambda: refused(policy("new")))

    assert refused(policy("kept", partitions=2))
    scene.apply(policy("kept", note="only metadata changes"))
    scene.kubectl("delete", "queuepolicy", "kept")
