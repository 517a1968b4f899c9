import json
import socket
import ssl
from base64 import b64decode, b64encode
from datetime import UTC, datetime, timedelta

from brokerconfig.runtime.certificates import TlsFiles, issue
from devtools.apiserver import ApiServer
from devtools.waiting import wait_for
from tests.apiserver.runtime.scene import Scene, new_scene, policy, said, wait_until_said

SERVING = "serving a new webhook certificate"


def test_a_renewal_fails_no_handshake(scene: Scene) -> None:
    def handshake_until_renewed() -> bool:
        renewed = said(replica).count(SERVING) > before
        # With the bundle as it was before the call, like an API server that lags.
        context = ssl.create_default_context(cadata=b64decode(_bundle(scene).split()[0]).decode())
        with socket.create_connection(("127.0.0.1", replica.webhook_port)) as connection:
            context.wrap_socket(connection, server_hostname="127.0.0.1").close()
        return renewed

    with scene.start(f"--certificate-days={12 / 86400}") as replica:
        replica.wait_until_ready()
        scene.release.wait_until_called()
        before = said(replica).count(SERVING)
        wait_for("a renewal", handshake_until_renewed)
        scene.apply(policy("renewed"))


def test_a_wiped_bundle_and_a_deleted_secret_are_put_right(scene: Scene) -> None:
    release = scene.release
    with scene.start() as replica:
        replica.wait_until_ready()
        bundle = _bundle(scene)
        scene.apply(release.webhooks, "--server-side")
        assert _bundle(scene) == bundle

        scene.kubectl("replace", "--filename=-", input=json.dumps(release.webhooks))
        # Far sooner than the periodic check.
        wait_for("the same bundle", lambda: _bundle(scene) == bundle, timeout=20)
        release.wait_until_called()

        with scene.never_refused():
            scene.kubectl("delete", "secret", f"{release.name}-webhook-tls", f"--namespace={release.name}")
            wait_until_said(replica, SERVING, 2)
        assert _bundle(scene) != bundle


def test_a_secret_of_our_name_that_is_not_ours_is_left_alone(scene: Scene) -> None:
    secret = (f"{scene.release.name}-webhook-tls", f"--namespace={scene.release.name}")
    scene.kubectl("create", "secret", "generic", *secret, "--from-literal=theirs=yes")
    with scene.start() as replica:
        wait_for("a complaint", lambda: "is not ours" in replica.probe("/readyz"))
    assert list(json.loads(scene.kubectl("get", "secret", *secret, "-o=jsonpath={.data}").stdout)) == [
        "theirs"
    ]


def test_another_issuers_certificate_is_served_once_it_is_trusted(api_server: ApiServer) -> None:
    def store(credentials: TlsFiles) -> None:
        metadata = {"name": f"{name}-cert-manager-tls"}
        files = {"tls.crt": credentials.chain.decode(), "tls.key": credentials.key.decode()}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": files}
        scene.apply(secret, f"--namespace={name}")

    def inject(credentials: TlsFiles) -> None:
        for webhook in scene.release.webhooks["webhooks"]:
            webhook["clientConfig"]["caBundle"] = b64encode(credentials.authorities).decode()
        scene.apply(scene.release.webhooks, "--server-side")

    first, second = (issue(["127.0.0.1"], datetime.now(UTC), timedelta(days=1)) for _ in range(2))
    with new_scene(api_server, certManager={"enabled": True}) as scene, scene.start() as replica:
        name = scene.release.name
        wait_for("the Secret to be missed", lambda: "has no certificate for" in replica.probe("/readyz"))
        store(first)
        wait_for("the bundle to be missed", lambda: "does not trust" in replica.probe("/readyz"))
        inject(first)
        replica.wait_until_ready()
        scene.release.wait_until_called()

        store(second)
        inject(second)
        wait_until_said(replica, SERVING, 2)
        scene.release.wait_until_called()


def _bundle(scene: Scene) -> str:
    field = "--output=jsonpath={.webhooks[*].clientConfig.caBundle}"
    return scene.kubectl("get", "validatingwebhookconfiguration", scene.release.name, field).stdout
