from devtools.ports import free_ports
from devtools.waiting import wait_for
from tests.apiserver.runtime.relay import relay
from tests.apiserver.runtime.scene import Scene, said, wait_until_said


def test_a_stopping_leader_hands_over_at_once_and_fails_no_write(scene: Scene) -> None:
    first_port, second_port = free_ports(2)
    with (
        relay(first_port, scene.release.webhook_port) as service,
        # Its term outlasts the test, so only a release can let the second one lead.
        scene.start("--lease-seconds=600", "--drain-seconds=4", webhook_port=first_port) as first,
    ):
        wait_until_said(first, "reconciling")
        with scene.start("--lease-seconds=3", webhook_port=second_port) as second:
            first.wait_until_ready()
            second.wait_until_ready()
            scene.release.wait_until_called()
            assert "reconciling" not in said(second)

            with scene.never_refused() as answers:
                first.process.terminate()
                wait_for("unreadiness", lambda: first.probe("/readyz") == "stopping")
                so_far = len(answers)
                wait_for("an answer from the stopping replica", lambda: len(answers) > so_far + 1)
                service.target = second_port
                assert first.process.wait(30) == 0

            wait_until_said(second, "reconciling")
            assert _time_of("resting", first.log()) <= _time_of("reconciling", second.log())


def test_a_killed_leader_is_replaced_and_the_other_serves_meanwhile(scene: Scene) -> None:
    (first_port,) = free_ports(1)
    with scene.start("--lease-seconds=3", webhook_port=first_port) as first:
        wait_until_said(first, "reconciling")
        with scene.start("--lease-seconds=3") as second:
            second.wait_until_ready()
            scene.release.wait_until_called()
            with scene.never_refused():
                first.process.kill()
                wait_until_said(second, "reconciling")


def test_a_hung_reconciler_fails_liveness_and_a_crashed_one_ends_the_process(scene: Scene) -> None:
    with scene.start() as replica:
        wait_until_said(replica, "reconciling")
        assert replica.probe("/healthz") == "ok"
        scene.add_config_map("hang")
        wait_for("liveness to fail", lambda: replica.probe("/healthz") == "stuck: hang")

        scene.add_config_map("crash")
        assert replica.process.wait(30) == 1
        assert "asked to crash" in replica.log()[-1]["exception"]
    lease = ("lease", scene.release.name, f"--namespace={scene.release.name}")
    assert scene.kubectl("get", *lease, "--output=jsonpath={.spec.holderIdentity}").stdout == ""


def _time_of(message: str, log: list[dict[str, str]]) -> str:
    return next(line["time"] for line in log if line["message"] == message)
