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
