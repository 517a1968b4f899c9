from dataclasses import replace

import pytest

from brokerconfig.engines.acls import CLUSTER, TOPIC, Acl
from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.users.brokers import operator_names
from brokerconfig.engines.kafka.admin.users.protection import Protection
from brokerconfig.engines.kafka.users.authorizer_keys import AuthorizerKeys
from brokerconfig.engines.targets import Credentials, GivenToken, Tls, TokenLogin
from tests.certificates import Authority
from tests.token_server import jwt

BY_SCRAM = Protection(AuthorizerKeys(hides_super_users=True), frozenset({"op"}), frozenset(), False, True)
ANONYMOUS = replace(BY_SCRAM, are_brokers_anonymous=True)
REPLICATES = Acl.of(CLUSTER, "kafka-cluster", "ClusterAction")
CERTIFICATE = Credentials(Tls(identity=Authority().issue("x")["tls-combined.pem"].encode()))
BY_TLS = {"ssl.client.auth": "required", "ssl.principal.mapping.rules": "DEFAULT"}


@pytest.mark.parametrize(
    ("credentials", "keys", "names"),
    [
        (Credentials(), {}, {"ANONYMOUS"}),
        (CERTIFICATE, BY_TLS, {"CN=kafka"}),
        (CERTIFICATE, BY_TLS | {"listener.name.ssl.ssl.client.auth": "none"}, {"ANONYMOUS"}),
        (
            CERTIFICATE,
            BY_TLS | {"ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/"},
            {"CN=kafka", "kafka", "KAFKA"},
        ),
        (Credentials(login=TokenLogin(GivenToken(jwt()))), {}, {"operator"}),
    ],
)
async def test_the_operator_knows_its_own_name(credentials, keys, names):
    assert set(await operator_names(Endpoint("k", 1, credentials=credentials), "SSL", keys)) == names


@pytest.mark.parametrize(
    ("protection", "acls", "iterations", "is_protected"),
    [
        (BY_SCRAM, [REPLICATES], 4096, True),
        (BY_SCRAM, [], 4096, True),
        (BY_SCRAM, [Acl.of(TOPIC, "a", "Read")], 4096, False),
        (BY_SCRAM, [REPLICATES], 4099, False),
        (ANONYMOUS, [REPLICATES], 4096, False),
    ],
)
def test_a_login_that_may_be_the_brokers_is_protected(protection, acls, iterations, is_protected):
    assert bool(protection.by_hint(acls, {"SCRAM-SHA-512": iterations}, False)) is is_protected


def test_the_first_acl_on_the_cluster_needs_brokers_that_are_known_super_users():
    known = replace(ANONYMOUS, keys=AuthorizerKeys(sure_super_users=frozenset({"ANONYMOUS"})))
    assert "kafka-acls.sh" in BY_SCRAM.shut_out_by(REPLICATES, True)
    assert "User:ANONYMOUS" in ANONYMOUS.shut_out_by(REPLICATES, True)
    assert not known.shut_out_by(REPLICATES, True)
