"""What a namespace may log in with. AWS's signer runs on dummy keys, and asks no server."""

import base64
import logging
import os
import sys
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from brokerconfig.api.cluster import AdminAccess
from brokerconfig.api.secrets import Secret
from brokerconfig.api.status import Reason
from brokerconfig.brokers.observe.withheld import withheld_logins
from brokerconfig.config.access import credentials
from brokerconfig.config.grants import Grants, Identities
from brokerconfig.engines import token_cache
from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.fixes import Fixes
from brokerconfig.engines.kafka.admin import sasl
from brokerconfig.engines.observations import NotPermittedError, UnreachableError
from brokerconfig.engines.targets import BrokerLogin, Credentials, Target
from brokerconfig.platforms.external.hosts import HostList, HostRules, NamespaceContents
from tests.token_server import CLIENT_SECRET, jwt, token_server

MSK_HOST = "b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com"
IAM, FROM_SECRET = {"mechanism": "AWS_MSK_IAM"}, {"secretRef": {"name": "login"}}


@pytest.fixture(autouse=True)
def dummy_aws(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
        "ACCESS_KEY_ID": "OPERATOR",
        "SECRET_ACCESS_KEY": "dummy",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setattr(token_cache, "_SHARED", {})


def login(auth, grants, **data):
    secrets = {"login": Secret("1", {key: value.encode() for key, value in data.items()})}
    return credentials(AdminAccess.model_validate({"auth": auth}), secrets, grants)


async def token(credentials, host=MSK_HOST):
    """As for a pod of a pool, which has no rules for hosts of its own. The broker is not dialled."""
    return (await sasl.prepare(Endpoint(host, 9098, host, credentials))).token


async def refusal(credentials):
    with pytest.raises(NotPermittedError) as raised:
        await token(credentials)
    (problem,) = await withheld_logins([Target(None, "", None, (), credentials)] * 2)
    assert problem.reason is Reason.NOT_PERMITTED
    return str(raised.value)


def signed(token):
    return dict(parse_qsl(urlsplit(base64.urlsafe_b64decode(token + "==").decode()).query))


async def test_a_pool_asks_only_a_token_endpoint_that_its_namespace_may_reach():
    async def empty_namespace():
        return NamespaceContents()

    def through(*listed):
        oauth = {"tokenEndpoint": server.url, "allowHttp": True}
        grants = Grants("shop", HostRules(HostList.parse(listed), "shop", empty_namespace))
        auth = {"mechanism": "OAUTHBEARER", "oauth": oauth, **FROM_SECRET}
        return login(auth, grants, clientId="a", clientSecret=CLIENT_SECRET)

    with token_server("127.0.0.2") as server:
        assert [await token(through("127.0.0.2"))] == server.issued
        assert "externalHosts" in await refusal(through())
    assert server.connections == 1


async def test_a_token_file_is_only_for_the_namespace_that_it_is_offered_to(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/kafka").write_text(offered := jwt())
    auth = {"mechanism": "OAUTHBEARER", "oauth": {"tokenFile": "kafka"}}

    assert await token(login(auth, Grants("shop", None, Identities(tmp_path)))) == offered
    for grants in (Grants("other", None, Identities(tmp_path)), Grants("other")):
        assert "no token kafka is offered to the namespace other" in await refusal(login(auth, grants))


async def test_the_operators_aws_identity_is_only_for_listed_namespaces():
    lent = Identities(aws_namespaces=["shop"])

    assert signed(await token(login(IAM, Grants("shop", None, lent))))["X-Amz-Credential"].startswith(
        "OPERATOR/"
    )
    assert "identities.aws.namespaces" in await refusal(login(IAM, Grants("other", None, lent)))
    assert login(IAM | FROM_SECRET, Grants("other"), accessKeyId="\n", secretAccessKey="\n") == Credentials()


async def test_keys_from_a_secret_sign_for_the_brokers_region_and_are_not_logged(caplog):
    caplog.set_level(logging.DEBUG)
    keys = {"accessKeyId": "TENANT", "secretAccessKey": "dummy", "sessionToken": "private"}
    query = signed(await token(login(IAM | FROM_SECRET, Grants("shop"), **keys)))

    key, _, region, service, _ = query["X-Amz-Credential"].split("/")
    assert (key, region, service) == ("TENANT", "eu-west-1", "kafka-cluster")
    assert (query["Action"], query["X-Amz-Security-Token"]) == ("kafka-cluster:Connect", "private")
    assert "private" not in caplog.text


async def test_a_missing_region_and_a_missing_signer_are_named(monkeypatch):
    keys = login(IAM | FROM_SECRET, Grants("shop"), accessKeyId="TENANT", secretAccessKey="dummy")
    with pytest.raises(UnreachableError, match=r"set spec\.admin\.auth\.aws\.region"):
        await token(keys, "kafka.test.invalid")
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    with pytest.raises(UnreachableError, match=r"install brokerconfig\[msk\]"):
        await token(keys)


async def test_a_server_cannot_keep_the_operator_hashing():
    async def exchange(request):
        return SimpleNamespace(error_code=0, auth_bytes=b"r=nonce,s=c2FsdA==,i=2000000000")

    with pytest.raises(sasl.LoginError, match="iterations"):
        await sasl.log_in(exchange, BrokerLogin("SCRAM-SHA-512", "a", "b"), Fixes())
