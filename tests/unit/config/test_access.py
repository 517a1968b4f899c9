import pytest

from brokerconfig.api.secrets import Secret
from brokerconfig.config.access import credential_problems, credentials
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.targets import Credentials
from tests.certificates import Authority
from tests.unit.specs import MAIN, cluster

ADMIN = {
    "tls": {"caSecretRef": {"name": "tls"}, "clientSecretRef": {"name": "tls"}},
    "auth": {"secretRef": {"name": "login"}},
}
CLUSTER = read_cluster(cluster(admin=ADMIN, pools=[{**MAIN, "admin": {"port": 9999}}]))
ISSUED = Authority().issue("operator")


def secrets(**changes):
    tls = {key: value.encode() for key, value in {**ISSUED, **changes}.items()}
    return {"tls": Secret("1", tls), "login": Secret("1", {"username": b"ops\n", "password": b" hunter2\n"})}


def test_a_pool_keeps_what_it_does_not_replace():
    access = CLUSTER.access("main")
    found = credentials(access, secrets())

    assert (access.port, found.login.username, found.login.password) == (9999, "ops", " hunter2")
    assert "hunter2" not in repr(found)
    assert "PRIVATE" not in repr(found)


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"ca.crt": "junk"}, "ca.crt of Secret tls is not a PEM certificate"),
        ({"tls.key": ""}, "Secret tls has nothing under the key tls.key"),
        (
            {"tls.key": Authority().issue("other")["tls.key"]},
            "Secret tls holds no PEM certificate with its unencrypted key",
        ),
    ],
)
def test_with_unusable_tls_the_login_is_withheld_too(changes, problem):
    assert [problem.message for problem in credential_problems(CLUSTER, secrets(**changes))] == [problem]
    assert credentials(CLUSTER.access("main"), secrets(**changes)) == Credentials()


URL = "https://login.example.com/token"
NAMED = {"secretRef": {"name": "login"}}


def oauth(secret=NAMED, **fields):
    return {"auth": {"mechanism": "OAUTHBEARER", **secret, "oauth": fields}}


@pytest.mark.parametrize(
    ("admin", "fault"),
    [
        ({"auth": {}}, "auth.secretRef: is missing; name a Secret with username"),
        ({"auth": {**NAMED, "oauth": {}}}, "auth.oauth: is only for OAUTHBEARER"),
        ({"auth": {"mechanism": "AWS_MSK_IAM"}}, "tls: is missing"),
        (oauth({}, tokenEndpoint=URL), "secretRef: is missing; name a Secret with clientId"),
        (oauth(tokenFile="kafka"), "tokenFile: does not go with secretRef"),
        (oauth(scope="admin"), "scope: is only for a tokenEndpoint"),
        (oauth(tokenEndpoint="http://keycloak:8080/token"), "set allowHttp"),
        (oauth(tokenEndpoint="https://me:hunter2@example.com/"), "has a login in it"),
        (oauth(tokenEndpoint="login.example.com/token"), "is not a URL"),
        (oauth(tokenEndpoint="https://a,b:99999/"), "is not a URL"),
        (oauth(tokenEndpoint="https://example.com/a\r\nHost: b"), "is not a URL"),
        (oauth(extensions={"auth": "x"}), "extensions.auth: is not"),
        (oauth(extensions={"pool": "a\1auth=b"}), "printable ASCII"),
    ],
)
def test_fields_that_do_not_go_together_are_refused(admin, fault):
    (found,) = map(str, read_cluster(cluster(admin=admin)).faults)
    assert fault in found
    assert "hunter2" not in found


@pytest.mark.parametrize(("engine", "version"), [("rocketmq", "5.3"), ("fluxmq", "0.51")])
def test_an_engine_with_no_tokens_refuses_them(engine, version):
    faults = read_cluster(cluster(engine=engine, version=version, admin=oauth(tokenEndpoint=URL))).faults
    assert any(f"{engine} has no OAUTHBEARER login" in fault.message for fault in faults)


def test_a_spec_that_slipped_past_admission_sends_no_secret_in_the_clear():
    access = read_cluster(cluster(admin=oauth(tokenEndpoint="http://example.com/"))).spec.admin
    assert (
        credentials(access, {"login": Secret("1", {"clientId": b"a", "clientSecret": b"b"})}) == Credentials()
    )
