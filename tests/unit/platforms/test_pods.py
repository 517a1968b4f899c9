import pytest

from brokerconfig.platforms.statefulset.pods import read_pod

BACKING_OFF = {"waiting": {"reason": "CrashLoopBackOff"}}


def pod(main, init=(), spec=None):
    metadata = {
        "name": "a-0",
        "uid": "u",
        "resourceVersion": "1",
        "creationTimestamp": "2027-01-04T12:00:00Z",
    }
    status = {
        "containerStatuses": [{"name": "broker", "restartCount": 0, **main}],
        "initContainerStatuses": list(init),
    }
    return read_pod(
        {"metadata": metadata, "spec": spec or {"containers": [{"name": "broker"}]}, "status": status}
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
