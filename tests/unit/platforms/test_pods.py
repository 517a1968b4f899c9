import pytest

from brokerconfig.platforms.statefulset.pods import read_pod

BACKING_OFF = {"waiting": {"reason": "CrashLoopBackOff"}}
METADATA = {"name": "a-0", "uid": "u", "resourceVersion": "1", "creationTimestamp": "2027-01-04T12:00:00Z"}


def pod(main, init=(), spec=None):
    status = {
        "containerStatuses": [{"name": "broker", "restartCount": 0, **main}],
        "initContainerStatuses": list(init),
    }
    return read_pod(
        {"metadata": METADATA, "spec": spec or {"containers": [{"name": "broker"}]}, "status": status}
    )


def crashed(**terminated):
    return {"state": BACKING_OFF, "lastState": {"terminated": terminated}}


@pytest.mark.parametrize(
    ("container", "quoted"),
    [
        (crashed(reason="OOMKilled", exitCode=137, message="INFO all is well"), "OOMKilled, exit code 137"),
        (
            crashed(reason="StartError", exitCode=128, message="sh: not found"),
            "StartError, exit code 128: sh: not found",
        ),
        (
            crashed(
                reason="StartError", exitCode=128, message='exec: "sh": executable file not found in $PATH'
            ),
            "StartError, exit code 128: the image has no sh, which start.sh needs; set the image to one with "
            "a shell",
        ),
        (crashed(reason="Error", exitCode=1, message="a\nb\nc\nd\n"), "Error, exit code 1: b c d"),
        ({"state": {"running": {}}}, ""),
    ],
)
def test_how_the_container_ended_is_kept_for_the_status(container, quoted):
    assert pod(container).last_exit == quoted


def test_an_init_container_that_keeps_failing_blocks_the_pod_for_good():
    init = {"name": "fetch", **crashed(reason="Error", exitCode=2, message="no such plugin")}
    found = pod({"state": {"waiting": {"reason": "PodInitializing"}}}, [init])

    assert found.blocked == "init container fetch keeps failing: Error, exit code 2: no such plugin"
    assert found.hopeless


@pytest.mark.parametrize(
    ("has_startup_probe", "started", "is_open"),
    [(True, True, True), (True, False, False), (False, True, False)],
)
def test_a_pod_that_only_our_probe_keeps_unready_is_known_to_listen(has_startup_probe, started, is_open):
    item = {"fieldRef": {"fieldPath": "metadata.annotations['brokerconfig.dev/readiness']"}}
    container = {"name": "broker"} | ({"startupProbe": {}} if has_startup_probe else {})
    spec = {"containers": [container], "volumes": [{"name": "readiness", "downwardAPI": {"items": [item]}}]}
    found = pod({"started": started, "ready": False}, spec=spec)

    assert (found.ready, found.held_unready) == (is_open, is_open)


RUNNING = {"state": {"running": {}}, "restartCount": 0, "ready": True}
NO_IMAGE = {"state": {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}}


def with_sidecar(sidecar, broker=RUNNING, native=False, reason="ContainersNotReady"):
    spec, status = {"containers": [{"name": "broker"}]}, {"containerStatuses": [{"name": "broker", **broker}]}
    declared = {"name": "shipper"} | ({"restartPolicy": "Always"} if native else {})
    spec.setdefault("initContainers" if native else "containers", []).append(declared)
    field = "initContainerStatuses" if native else "containerStatuses"
    status.setdefault(field, []).append({"name": "shipper", **sidecar})
    status["conditions"] = [{"type": "Ready", "status": "False", "reason": reason}]
    return read_pod({"metadata": METADATA, "spec": spec, "status": status})


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize(
    ("sidecar", "said", "fails"),
    [
        (
            crashed(reason="Error", exitCode=3, message="token=x"),
            "sidecar shipper keeps crashing: Error, exit code 3",
            True,
        ),
        (NO_IMAGE, "sidecar shipper cannot start: ImagePullBackOff: not found", True),
        (RUNNING | {"ready": False}, "sidecar shipper is not ready", False),
    ],
)
def test_a_sidecars_trouble_is_not_the_brokers(sidecar, said, fails, native):
    found = with_sidecar(sidecar, native=native)

    assert (found.sidecar, found.sidecar_fails) == (said, fails)
    assert (found.ready, found.crashing, found.blocked, found.last_exit) == (True, False, "", "")


def test_a_sidecar_among_the_init_containers_blocks_a_broker_that_has_not_started():
    waiting = {"state": {"waiting": {"reason": "PodInitializing"}}}

    assert with_sidecar(NO_IMAGE, waiting, native=True).hopeless


def test_a_broker_on_a_lost_node_is_not_ready_whatever_its_container_last_said():
    assert not with_sidecar(NO_IMAGE, reason="NodeNotReady").ready


def test_the_broker_is_the_container_that_runs_the_start_script():
    mounts = {"volumeMounts": [{"name": "config", "mountPath": "/etc/brokerconfig"}]}
    broker = {"name": "broker", "image": "kafka:4", "command": ["sh", "/etc/brokerconfig/start.sh"]}
    found = pod({}, spec={"containers": [{"name": "backup", "image": "b:1"} | mounts, broker | mounts]})

    assert (found.container, found.image) == ("broker", "kafka:4")
