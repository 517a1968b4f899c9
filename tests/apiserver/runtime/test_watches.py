import json
from urllib.parse import urlsplit

from devtools.apiserver import ApiServer
from devtools.waiting import wait_for
from tests.apiserver.monitoring.scraping import metric
from tests.apiserver.operator_process import installed
from tests.apiserver.runtime.relay import relay
from tests.apiserver.runtime.scene import Scene, config_map, said, wait_until_said

WIDGETS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "widgets.example.com"},
    "spec": {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        ],
    },
}


def test_all_that_matches_is_observed_before_readiness_and_reconciling(api_server: ApiServer) -> None:
    names = [f"paged-{number}" for number in range(120)]
    with installed(api_server) as release:
        scene = Scene(release, release.name)
        scene.kubectl("create", "configmap", "unlabelled")
        items = {"apiVersion": "v1", "kind": "List", "items": [config_map(name) for name in names]}
        scene.kubectl("create", "--validate=false", "--filename=-", input=json.dumps(items))
        with scene.start() as replica:
            replica.wait_until_ready()
            assert {f"saw {name}" for name in names} <= set(said(replica))
            wait_until_said(replica, "reconciling")
            assert not any(line.startswith("saw") for line in _after(said(replica), "reconciling"))

            scene.kubectl("label", "configmap", names[0], "sample-")
            wait_until_said(replica, f"lost {names[0]}")
            assert "saw unlabelled" not in said(replica)


def test_a_silent_network_and_an_api_server_restart_lose_nothing(scene: Scene, api_server: ApiServer) -> None:
    port = urlsplit(api_server.url).port
    scene.add_config_map("doomed")
    scene.add_config_map("constant")
    flags = ("--watch-seconds=1", "--lease-seconds=2")
    with relay(port) as network, scene.start(*flags, server=f"https://127.0.0.1:{network.port}") as replica:
        wait_until_said(replica, "reconciling")
        network.go_silent()
        scene.add_config_map("in-silence")
        wait_until_said(replica, "saw in-silence")

        network.target = None
        network.go_silent()
        scene.kubectl("delete", "configmap", "doomed")
        scene.add_config_map("in-the-gap")
        # The new server keeps no history, so the watch can only list again.
        api_server.restart()
        wait_for("the leader to stand down", lambda: "reconciling" not in _after(said(replica), "resting"))
        terms = said(replica).count("reconciling")
        assert replica.probe("/healthz") == "ok"

        network.target = port
        wait_until_said(replica, "lost doomed")
        wait_until_said(replica, "saw in-the-gap")
        wait_until_said(replica, "reconciling", terms + 1)
        assert said(replica).count("saw constant") == 1


def test_a_revoked_token_fails_liveness_until_a_new_one_is_picked_up(scene: Scene) -> None:
    release = scene.release
    own = f"--namespace={release.name}"
    with scene.start("--watch-seconds=1") as replica:
        replica.wait_until_ready()
        # A token names its account's UID, so this revokes it.
        scene.kubectl("delete", "serviceaccount", release.name, own)
        scene.kubectl("create", "serviceaccount", release.name, own)
        wait_for("a dead watch", lambda: "dead watch" in replica.probe("/healthz"))

        release.issue_token()
        scene.add_config_map("rotated")
        wait_until_said(replica, "saw rotated")
        wait_for("health", lambda: replica.probe("/healthz") == "ok")


def test_a_crd_may_come_late_and_may_go_and_come_back(scene: Scene) -> None:
    account = f"--serviceaccount={scene.release.name}:{scene.release.name}"
    rules = [{"apiGroups": ["example.com"], "resources": ["widgets"], "verbs": ["list", "watch"]}]
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "widgets"}}
    scene.apply({**role, "rules": rules})
    scene.kubectl("create", "rolebinding", "widgets", "--role=widgets", account)
    waiting = "the CRD widgets.example.com is missing; apply the crds/ of this release, or set crds.install"
    with scene.start("widgets") as replica:
        wait_until_said(replica, waiting)
        assert waiting in replica.probe("/readyz")
        assert "reconciling" not in said(replica)
        assert (metric(replica, "brokerconfig_leader"), metric(replica, "sample_objects")) == (0, None)
        scene.apply(WIDGETS)
        replica.wait_until_ready()
        assert metric(replica, "sample_objects") == 0

        times = said(replica).count(waiting)
        scene.kubectl("delete", "crd", "widgets.example.com")
        wait_until_said(replica, waiting, times + 1)
        scene.release.wait_until_called()
        scene.apply(WIDGETS)
        scene.add_config_map("afterwards")
        wait_until_said(replica, "saw afterwards")
        replica.process.terminate()
        assert replica.process.wait(30) == 0


def _after(lines: list[str], last: str) -> list[str]:
    """What follows the last `last`, or everything if there is none."""
    return lines[len(lines) - lines[::-1].index(last) :] if last in lines else lines
