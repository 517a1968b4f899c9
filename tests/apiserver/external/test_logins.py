"""The real operator logs in with tokens, and borrows nothing that its chart does not lend."""

import json

import pytest

from tests.apiserver.engines.secured_kafka import AUTHORITY, POOL_NAMESPACE
from tests.apiserver.external.attached import Attached
from tests.apiserver.operator_process import operator_process
from tests.apiserver.queues.brokers import HOST
from tests.apiserver.queues.workloads import adopt_brokers
from tests.token_server import CLIENT_SECRET, jwt, token_server

TLS = {"caSecretRef": {"name": "logins-ca"}}


@pytest.fixture
def tokens():
    with token_server(HOST, AUTHORITY.issue(HOST)["tls-combined.pem"]) as server:
        yield server


def admin(url):
    oauth = {"tokenEndpoint": url, "audience": "kafka", **TLS}
    return {"tls": TLS, "auth": {"mechanism": "OAUTHBEARER", "secretRef": {"name": "logins"}, "oauth": oauth}}


def test_client_credentials_from_a_wrong_secret_to_a_created_topic(attached, operator, secured_kafka, tokens):
    attached.secret("logins-ca", **{"ca.crt": AUTHORITY.certificate})
    attached.secret("logins", clientId="operator", clientSecret="mistyped")
    attached.attach(f"{HOST}:{secured_kafka['OAUTH']}", admin=admin(tokens.url))
    attached.until("BrokerUnreachable", saying="refuses the client id or secret")

    attached.secret("logins", clientId="operator", clientSecret=CLIENT_SECRET)
    attached.until("Applied")
    attached.policy("logins.orders", partitions=1, replicas=1)
    attached.until("Applied", "queuepolicy/logins.orders")
    assert len(tokens.issued) == 1

    with token_server("127.0.0.2") as forbidden:
        attached.edit(admin=admin(forbidden.url.replace("http:", "https:")))
        attached.until("NotPermitted", saying="the token endpoint cannot be asked: 127.0.0.2")
        tokens.scripted["/moved"] = (307, {"Location": forbidden.url}, b"")
        attached.edit(admin=admin(f"{tokens.origin}/moved"))
        attached.until("NotPermitted", saying="the token endpoint redirects")
        assert forbidden.connections == 0

    attached.edit(admin={"tls": TLS, "auth": {"mechanism": "OAUTHBEARER", "oauth": {"tokenFile": "kafka"}}})
    attached.until("NotPermitted", saying="add it to identities.tokens")

    shown = json.dumps([attached.get(), operator.log()]) + attached.kubectl("get", "events").stdout
    assert not [value for value in ("mistyped", "s3cret", *tokens.issued) if value in shown]


def test_a_pool_is_bound_by_the_same_list_and_logs_in_with_an_offered_token(
    api_server, secured_kafka, tmp_path
):
    def kubectl(*words):
        return api_server.kubectl(f"--namespace={POOL_NAMESPACE}", *words)

    def until(reason, saying="", resource="brokercluster/orders"):
        Attached(api_server).until(reason, resource, saying, namespace=POOL_NAMESPACE)

    flag, values = f"--token-directory={tmp_path}", {"watchNamespaces": [POOL_NAMESPACE]}
    with operator_process(api_server, flag, values=values), token_server("127.0.0.2") as forbidden:
        for name, data in {
            "logins-ca": [f"ca.crt={AUTHORITY.certificate}"],
            "logins": ["clientId=a", "clientSecret=b"],
        }.items():
            kubectl("create", "secret", "generic", name, *(f"--from-literal={entry}" for entry in data))
            kubectl("label", "secret", name, "brokerconfig.dev/readable=true")
        access = admin(forbidden.url.replace("http:", "https:"))
        adopt_brokers(
            api_server, POOL_NAMESPACE, [secured_kafka["OAUTH"]], admin=access, drift={"interval": "1s"}
        )
        until("NotPermitted", "add 127.0.0.2 to externalHosts")
        assert forbidden.connections == 0

        auth = {"mechanism": "OAUTHBEARER", "oauth": {"tokenFile": "kafka"}}
        patch = [{"op": "replace", "path": "/spec/admin/auth", "value": auth}]
        kubectl("patch", "brokercluster/orders", "--type=json", f"--patch={json.dumps(patch)}")
        until("NotPermitted", f"no token kafka is offered to the namespace {POOL_NAMESPACE}")

        (tmp_path / POOL_NAMESPACE).mkdir()
        (tmp_path / POOL_NAMESPACE / "kafka").write_text(jwt())
        policy = {"clusterRef": {"name": "orders"}, "partitions": 1, "replicas": 1}
        Attached(api_server).apply("QueuePolicy", "logins.pool", policy, POOL_NAMESPACE)
        until("Applied", resource="queuepolicy/logins.pool")


def test_admission_refuses_a_path_and_a_secret_in_the_clear(attached):
    def refusal(admin):
        external = {"bootstrap": [f"{HOST}:9092"]}
        spec = {"engine": "kafka", "version": "4.3", "external": external, "admin": admin}
        return attached.apply("BrokerCluster", attached.name, spec, check=False).stderr

    assert "oauth.tokenFile" in refusal(
        {"auth": {"mechanism": "OAUTHBEARER", "oauth": {"tokenFile": "../x"}}}
    )
    assert "use https, or set allowHttp" in refusal(admin(f"http://{HOST}:1/token"))
