"""The real operator logs in with tokens, and borrows nothing that its chart does not lend."""

import json

import pytest

from tests.apiserver.engines.secured_kafka import AUTHORITY
from tests.apiserver.queues.brokers import HOST
from tests.token_server import CLIENT_SECRET, token_server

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


def test_admission_refuses_a_path_and_a_secret_in_the_clear(attached):
    def refusal(admin):
        external = {"bootstrap": [f"{HOST}:9092"]}
        spec = {"engine": "kafka", "version": "4.3", "external": external, "admin": admin}
        return attached.apply("BrokerCluster", attached.name, spec, check=False).stderr

    assert "oauth.tokenFile" in refusal(
        {"auth": {"mechanism": "OAUTHBEARER", "oauth": {"tokenFile": "../x"}}}
    )
    assert "use https, or set allowHttp" in refusal(admin(f"http://{HOST}:1/token"))
