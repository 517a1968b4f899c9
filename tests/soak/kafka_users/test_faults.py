"""Kafka's users under an operator that is killed, and an authorizer that comes late."""

import contextlib
import signal
import sys

import pytest

from brokerconfig.engines.acls import TOPIC, Acl
from devtools.waiting import wait_for
from tests.apiserver.external.attached import HOME, Attached
from tests.apiserver.external.plain_kafka import FIRST, HOST
from tests.apiserver.operator_process import installed
from tests.apiserver.users.authorized_kafka import authorized_kafka

# The real operator, which gets SIGKILL once the named call has written something.
DOOMED = """
import os, pkgutil, signal, sys
from brokerconfig.cli.main import app

place, _, name = sys.argv.pop(1).rpartition(".")
owner = pkgutil.resolve_name(place)
call = getattr(owner, name)

async def last_call(first, what):
    result = await call(first, what)
    if any(what.values()) if isinstance(what, dict) else what:
        os.kill(os.getpid(), signal.SIGKILL)
    return result

setattr(owner, name, last_call)
app()
"""
ADMIN = "brokerconfig.engines.kafka.admin.users"
WRITES = (
    f"{ADMIN}.scram.upsert",
    f"{ADMIN}.acls.create",
    "brokerconfig.resources.users.kind.UserKind._write_secret",
)
REMOVALS = (f"{ADMIN}.acls.delete", f"{ADMIN}.scram.delete")


class Operators:
    def __init__(self, release):
        self._release = release

    @contextlib.contextmanager
    def running(self, **options):
        with self._release.start("--lease-seconds=3", **options) as replica:
            yield replica

    @contextlib.contextmanager
    def killed_after(self, call):
        with self.running(command=(sys.executable, "-c", DOOMED, call)) as replica:
            replica.wait_until_ready()
            self._release.wait_until_called()
            yield
            assert replica.process.wait(60) == -signal.SIGKILL


@pytest.fixture(scope="module")
def operators(api_server):
    with installed(api_server, {"watchNamespaces": [HOME], "externalHosts": [HOST]}) as release:
        yield Operators(release)


@pytest.fixture
def attached(api_server, operators):
    with contextlib.closing(Attached(api_server)) as found:
        yield found


def access_of(kafka, name):
    logins = (name, f"{name}_alt")
    return {login for login in logins if login in kafka.logins() or kafka.acls(login)}


@pytest.mark.parametrize(("write", "removal"), list(zip(WRITES, (*REMOVALS, REMOVALS[0]), strict=True)))
def test_a_killed_operator_leaves_only_logins_that_a_secret_has(attached, operators, closed, write, removal):
    kafka, name, user = closed, attached.name, f"brokeruser/{attached.name}"

    def settles_on(login):
        with operators.running():
            wait_for(
                f"{login} in the status",
                lambda: attached.get(user).get("status", {}).get("username") == login,
            )
            attached.until("Applied", user)
        password = attached.secret_data(name)["password"]
        assert kafka.accepts(login, password)
        assert kafka.acls(login) == {Acl.of(TOPIC, name, "Write")}
        return password

    with operators.killed_after(write):
        kafka.attach(attached)
        attached.user(name, produces=[name])
    first = settles_on(name)
    assert access_of(kafka, name) == {name}

    with operators.killed_after(write):
        attached.kubectl("annotate", user, "brokerconfig.dev/rotate=now")
    assert kafka.accepts(name, first)
    settles_on(f"{name}_alt")
    assert kafka.accepts(name, first)

    with operators.killed_after(removal):
        attached.kubectl("delete", user)
    with operators.running():
        wait_for("the revocation", lambda: not access_of(kafka, name))


@pytest.mark.parametrize("declares", [True, False], ids=["login", "probe"])
def test_a_login_that_never_reached_its_secret_is_revoked(attached, operators, closed, declares):
    with operators.killed_after(WRITES[0]):
        closed.attach(attached, declares)
        attached.user(attached.name, produces=[attached.name])
    wait_for("the login", lambda: access_of(closed, attached.name))

    attached.kubectl("delete", f"brokeruser/{attached.name}")

    with operators.running():
        wait_for(
            "the revocation",
            lambda: not access_of(closed, attached.name) and not closed.acls("*"),
        )


def test_rights_are_not_enforced_until_every_broker_has_an_authorizer(attached, operators, tmp_path):
    name, user, config = attached.name, f"brokeruser/{attached.name}", {"authorizer.class.name": None}
    with authorized_kafka(tmp_path, ids=(FIRST, 2), config=config) as kafka, operators.running() as replica:
        replica.wait_until_ready()
        replica.release.wait_until_called()
        kafka.attach(attached)
        attached.user(name, produces=[name])
        attached.until("NotEnforced", user, saying="the brokers have no authorizer")
        wait_for("the Secret", lambda: attached.get(user)["status"].get("secretName"))
        secret = attached.get(f"secret/{name}")
        password = attached.secret_data(name)["password"]
        assert kafka.accepts(name, password)

        kafka.config.clear()
        kafka.restart(FIRST)
        attached.until("NotEnforced", user, saying="broker 2 has no authorizer")
        kafka.restart(2)
        attached.until("Applied", user)
        assert kafka.acls(name, 2) == {Acl.of(TOPIC, name, "Write")}

        # Kafka's own tool.
        change = (
            "--entity-type=users",
            f"--entity-name={name}",
            "--add-config=SCRAM-SHA-512=[password=other]",
        )
        done = kafka.tool(
            "kafka.admin.ConfigCommand", f"--bootstrap-server={kafka.bootstrap}", "--alter", *change
        )
        assert done.returncode == 0, done.stderr
        wait_for("the repair", lambda: f"the password of {name}" in attached.kubectl("get", "events").stdout)
        assert kafka.accepts(name, password)
        assert attached.get(f"secret/{name}") == secret
