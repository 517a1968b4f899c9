"""A cluster of its own: SASL_SSL everywhere, an authorizer, and a controller apart from the brokers."""

from devtools import REPO
from tests.certificates import Authority
from tests.e2e.kafka.conftest import VALUES

EXAMPLE = REPO / "examples" / "tls-and-sasl"
BROKERS = ["orders-0", "orders-1", "orders-2"]
HOSTS = ("orders.secured.svc", "*.orders.secured.svc", "*.orders-controllers.secured.svc")
AUTHORITY = Authority()
# Every password here holds the canary, among characters that a file, a shell or JAAS could trip on.
CANARY = "cAnArY9f3k2"
ADMIN_PASSWORD = f"a'$(x)${{y}} =;#{CANARY}é"
PLAIN = "org.apache.kafka.common.security.plain.PlainLoginModule"


def secret(kafka, name, data, readable="true"):
    metadata = {"name": name, "labels": {"brokerconfig.dev/readable": readable}}
    kafka.namespace.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})


def users(kafka, app_password, **options):
    logins = f'user_admin="{ADMIN_PASSWORD}" user_app="{app_password}"'
    jaas = f'{PLAIN} required username="admin" password="{ADMIN_PASSWORD}"\n {logins};'
    secret(
        kafka, "orders-users", {"jaas.conf": jaas, "username": "admin", "password": ADMIN_PASSWORD}, **options
    )


def client_config(user, password):
    escaped = password.replace("é", r"\u00e9")
    return (
        "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nssl.truststore.type=PEM\nssl.truststore.location=/tmp/ca.crt\n"
        f'sasl.jaas.config={PLAIN} required username="{user}" password="{escaped}";\n'
    )


def install(kafka, *files, wait=True):
    values = {**VALUES, "drift": {"interval": "2s"}}
    flags = [f"--values={EXAMPLE / name}" for name in ("values.yaml", *files)]
    kafka.release.helm(values, *flags, "--set=controllers.replicas=1", *["--wait"] * wait)
