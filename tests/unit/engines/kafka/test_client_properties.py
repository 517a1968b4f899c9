"""The files that people have, and the `spec.admin` that says the same."""

import json
import os
import ssl
import struct
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from brokerconfig.api.secrets import Secret
from brokerconfig.config.access import credentials
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.client_config import ClientConfigError
from brokerconfig.engines.kafka.engine import Kafka
from brokerconfig.engines.targets import (
    AwsIdentity,
    BrokerLogin,
    Credentials,
    GivenToken,
    OAuthClient,
    Tls,
    TokenFile,
    TokenLogin,
    tls_context,
)
from tests.certificates import Authority
from tests.unit.specs import cluster

ISSUED = Authority().issue("me")
CA, CERTIFICATE, KEY = ISSUED["ca.crt"], ISSUED["tls.crt"], ISSUED["tls.key"]
MUTUAL = Tls(CA.encode(), (CERTIFICATE + KEY).encode())
URL = "https://login.example.com/token"
SASL, TLS = "security.protocol=SASL_SSL\n", "security.protocol=SSL\n"
PLAIN, OAUTH = f"{SASL}sasl.mechanism=PLAIN\n", f"{SASL}sasl.mechanism=OAUTHBEARER\n"
JAAS = "sasl.jaas.config=org.example.LoginModule required"
ENDPOINT = f"sasl.oauthbearer.token.endpoint.url={URL}\n"
EXTENDED = TokenLogin(OAuthClient(URL, "me", "hunter2", "admin"), (("logicalCluster", "lkc-1"),))


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    key = serialization.load_pem_private_key(KEY.encode(), None)
    ca, own = (x509.load_pem_x509_certificate(pem.encode()) for pem in (CA, CERTIFICATE))
    locked, der = serialization.BestAvailableEncryption(b"hunter2"), ssl.PEM_cert_to_DER_cert(CA)
    directory = tmp_path_factory.mktemp("client")
    for name, data in {
        "ca.pem": f"# Our authority\n{CA}".replace("\n", "\r\n").encode("utf-16"),
        "ca.der": der,
        "ca.p12": pkcs12.serialize_key_and_certificates(None, None, None, [ca], locked),
        "ca.jks": struct.pack(">IIIIH1sQH5sI", 0xFEEDFEED, 2, 1, 2, 1, b"a", 0, 5, b"X.509", len(der)) + der,
        "me.p12": pkcs12.serialize_key_and_certificates(b"me", key, own, None, locked),
        "me.crt": CERTIFICATE.encode(),
        "me.key": key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, locked
        ),
        "other.key": Authority().issue("other")["tls.key"].encode(),
    }.items():
        (directory / name).write_bytes(data)
    return directory


@pytest.fixture
def read(directory):
    def read(text, encoding="utf-8"):
        (directory / "client.properties").write_bytes(text.encode(encoding))
        return Kafka().attaching.read_client_config(directory / "client.properties")

    return read


def inline(pem):
    return pem.strip().replace("\n", " \\\n  ")


@pytest.mark.parametrize(
    ("text", "login"),
    [
        (f"{PLAIN}{JAAS} username='me' password='a;b=c//d';", BrokerLogin("PLAIN", "me", "a;b=c//d")),
        (
            PLAIN + JAAS + r' username=me /* old */ password="a\\"b\\\\c\\101" ;',
            BrokerLogin("PLAIN", "me", 'a"b\\cA'),
        ),
        (
            "security.protocol=sasl_ssl\nsasl.mechanisms=SCRAM-SHA-512\nsasl.username=me\nsasl.password=a\\b\\\n",
            BrokerLogin("SCRAM-SHA-512", "me", "a\\b\\"),
        ),
        (
            f"{OAUTH}{ENDPOINT}{JAAS} clientId='me' clientSecret='hunter2' scope='admin' "
            "extension_logicalCluster='lkc-1';",
            EXTENDED,
        ),
        (
            f"{OAUTH}{ENDPOINT}sasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id=me\n"
            "sasl.oauthbearer.client.secret=hunter2\nsasl.oauthbearer.scope=admin\n"
            "sasl.oauthbearer.extensions=logicalCluster=lkc-1",
            EXTENDED,
        ),
        (
            f"{OAUTH}{ENDPOINT}{JAAS};\nsasl.oauthbearer.client.credentials.client.id=me\n"
            "sasl.oauthbearer.client.credentials.client.secret=hunter2",
            TokenLogin(OAuthClient(URL, "me", "hunter2")),
        ),
        (
            f'{OAUTH}{JAAS} oauth.client.id="me" oauth.client.secret="hunter2" oauth.audience="kafka" '
            f'oauth.token.endpoint.uri="{URL}" oauth.ssl.truststore.location="ca.jks";',
            TokenLogin(OAuthClient(URL, "me", "hunter2", "", "kafka", Tls(CA.encode()))),
        ),
        (f'{OAUTH}{JAAS} oauth.access.token="abc";', TokenLogin(GivenToken("abc"))),
        (f"{OAUTH}sasl.oauthbearer.token.endpoint.url=file:///a%20b", TokenLogin(TokenFile(Path("/a b")))),
        (
            f'{SASL}sasl.mechanism=AWS_MSK_IAM\n{JAAS} awsProfileName="dev";',
            TokenLogin(AwsIdentity(profile="dev")),
        ),
        (
            f"{OAUTH}sasl.login.callback.handler.class=software.amazon.msk.auth.iam.A",
            TokenLogin(AwsIdentity()),
        ),
    ],
)
def test_each_form_of_a_login(read, text, login):
    config = read(text)
    assert config.credentials == Credentials(Tls(), login)
    assert not read_cluster(cluster(admin=config.admin("orders").block)).faults


@pytest.mark.parametrize(
    "text",
    [
        "ssl.truststore.location=ca.jks\nssl.keystore.location=me.p12\nssl.keystore.password=hunter2",
        "ssl.truststore.location=ca.p12\nssl.truststore.password=hunter2\n"
        "ssl.keystore.location=me.p12\nssl.key.password=hunter2",
        f"ssl.truststore.certificates={inline(CA)}\nssl.keystore.key={inline(KEY)}\n"
        f"ssl.keystore.certificate.chain={inline(CERTIFICATE)}",
        "ssl.ca.location=ca.pem\nssl.certificate.location=me.crt\nssl.key.location=me.key\nssl.key.password=hunter2",
        "ssl.ca.location=ca.der\nssl.certificate.location=me.crt\nssl.key.pem=" + KEY.replace("\n", r"\n"),
    ],
    ids=["jks", "pkcs12", "inline", "librdkafka", "der"],
)
def test_each_form_of_the_stores(read, text):
    assert read(TLS + text).credentials == Credentials(MUTUAL)


def test_a_client_certificate_loads_where_there_are_no_files_in_memory(monkeypatch):
    monkeypatch.delattr(os, "memfd_create")
    with pytest.raises(ssl.SSLError, match="KEY_VALUES_MISMATCH"):
        tls_context.__wrapped__(Tls(CA.encode(), (CA + KEY).encode()))
    assert tls_context.__wrapped__(MUTUAL).check_hostname


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_a_file_reads_alike_however_it_was_saved(read, encoding):
    text = (
        f'bootstrap.servers=SASL_SSL://A:9093, b \n{PLAIN}{JAAS} \\\n\tusername="zoë" \\\n password="x"; \n'
    )
    config = read(text.replace("\n", "\r\n"), encoding)

    assert config.addresses == [("a", 9093), ("b", 9092)]
    assert config.credentials.login == BrokerLogin("PLAIN", "zoë", "x")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("security.protocol=TLS", "security.protocol is not a protocol"),
        ("bootstrap.servers=me:hunter2@a:1", "bootstrap.servers has a login"),
        ("apiVersion: v1\nkind: hunter2", "no key of a Kafka client"),
        ("\0\1", "is not text"),
        (SASL, "sasl.mechanism is missing"),
        (f"{SASL}sasl.mechanism=GSSAPI", "Kerberos is not supported"),
        (f"{SASL}sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required;", "Kerberos"),
        (f'{PLAIN}{JAAS}\n username="me" password="hunter2";', "with no user name"),
        (f'{PLAIN}{JAAS} username="me" password="hunter2;', "is not one JAAS entry"),
        (f"{PLAIN}config.providers=env\n{JAAS} password='${{env:hunter2}}';", "refers to a config provider"),
        (f"{OAUTH}{JAAS};", "token.endpoint.url is missing"),
        (f"{OAUTH}{ENDPOINT}{JAAS} clientId=me;", "only with a client id and secret"),
        (f"{SASL}sasl.mechanism=AWS_MSK_IAM\n{JAAS} awsRoleArn=a;", "awsRoleArn is not supported"),
        (f"{TLS}ssl.truststore.location=gone.jks", "names gone.jks, which cannot be read"),
        (f"{TLS}ssl.truststore.location=other.key", "holds no certificate"),
        (f"{TLS}ssl.truststore.location=ca.p12", "ssl.truststore.password does not open"),
        (f"{TLS}ssl.keystore.location=ca.jks", "keytool -importkeystore -srckeystore"),
        (f"{TLS}ssl.keystore.location=me.crt", "no private key"),
        (f"{TLS}ssl.certificate.location=me.crt\nssl.key.location=me.key", "ssl.key.password does not open"),
        (f"{TLS}ssl.certificate.location=me.crt\nssl.key.location=other.key", "is not the key of"),
    ],
)
def test_a_fault_names_the_file_and_the_fix_and_no_secret(read, text, fault):
    with pytest.raises(ClientConfigError, match=rf"client\.properties.*{fault}") as raised:
        read(text)
    assert "hunter2" not in str(raised.value)


def test_checks_that_are_switched_off_stay_on_and_are_named_if_they_fail(read):
    found = read(f"{TLS}ssl.endpoint.identification.algorithm=").credentials
    assert tls_context(found.tls).check_hostname
    assert "ssl.endpoint.identification.algorithm cannot switch this check off" in found.fixes.host_name


def test_the_operator_gets_the_same_credentials_from_the_spec_and_its_secrets(read):
    config = read(
        f"{OAUTH}{ENDPOINT}ssl.truststore.location=ca.jks\n{JAAS} clientId=me clientSecret=hunter2 "
        "scope=admin extension_logicalCluster=lkc-1 ssl.truststore.location=ca.pem;"
    )
    admin = config.admin("orders")
    values = {"ca.crt": CA.encode(), "clientId": b"me", "clientSecret": b"hunter2"}
    secrets = {one.name: Secret("1", {key: values[key] for key in one.keys}) for one in admin.secrets}

    assert credentials(read_cluster(cluster(admin=admin.block)).spec.admin, secrets) == config.credentials
    assert "hunter2" not in json.dumps(admin.block) + repr(admin) + repr(config)
