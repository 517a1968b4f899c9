"""What the user admin must do on every release of Kafka."""

import secrets

import pytest

from brokerconfig.engines.acls import CLUSTER, GROUP, TOPIC, TRANSACTIONAL_ID, Acl
from brokerconfig.engines.kafka.admin.users.scram import PROBE_ITERATIONS
from brokerconfig.engines.observations import UnsupportedError
from brokerconfig.engines.targets import BrokerLogin
from brokerconfig.engines.users import ClientSettings, FirstAcl, Login, Principal, PrincipalChange, Security
from devtools.driving import messages
from devtools.waiting import wait_for
from tests.apiserver.users.authorized_kafka import MECHANISM, OPERATOR
from tests.apiserver.users.kafka_session import session

LIMITED = BrokerLogin("PLAIN", "limited", OPERATOR.password)


def unique(stem):
    return f"{stem}-{secrets.token_hex(3)}"


class Contract:
    def test_a_change_is_in_force_on_every_broker_when_apply_returns(self, closed):
        name = unique("app")
        every_group, read = Acl.of(GROUP, "*", "Read"), Acl.of(TOPIC, name, "Read")
        near_misses = {
            Acl.of(TOPIC, f"{name}*", "Read"),
            Acl.of(TOPIC, name, "All"),
            Acl.of(TOPIC, name, "Read", allows=False),
            Acl.of(TOPIC, name, "Read", host="127.0.0.9"),
            Acl.of(GROUP, name, "Read"),
            Acl.of(TRANSACTIONAL_ID, name, "Write"),
            Acl.of(CLUSTER, "kafka-cluster", "Describe"),
        }
        closed.grant(f"{name}2", read)
        with session(closed) as admin:
            assert admin.security == Security(ClientSettings(closed.address, MECHANISM, True))
            assert admin.read(name, "one") == Principal()

            assert not admin.apply(name, "one", grants={every_group, read, *near_misses})
            for password in ("two", 'thr"ee \\ ü'):
                assert not admin.apply(name, password)
                assert all(closed.accepts(name, password, id=id) for id in closed.ports)
            assert not admin.apply(name, revokes={every_group, read})
            assert all(closed.acls(name, id) == near_misses for id in closed.ports)
            assert admin.read(name, password) == Principal(Login.MATCHES, frozenset(near_misses))
            assert admin.read(name, "one").login is admin.read(name).login is Login.DIFFERS
            assert {name, f"{name}2"} <= set(admin.names())

            for _ in range(2):
                assert not admin.apply(name, revokes=near_misses, removes_login=True)
            assert admin.read(name, password) == Principal()
        assert closed.acls(f"{name}2") == {read}

    @pytest.mark.parametrize("iterations", [4096, 4099], ids=["by-another-tool", "with-our-iterations"])
    def test_a_password_changed_on_the_broker_is_noticed(self, closed, iterations):
        name = unique("app")
        with session(closed) as admin:
            assert not admin.apply(name, "ours")
            closed.set_password(name, "theirs", iterations=iterations)
            wait_for(
                "the change to show", lambda: admin.read(name, "ours").login is Login.DIFFERS, timeout=20
            )
            assert not admin.apply(name, "ours")
        with session(closed) as restarted:
            assert restarted.read(name, "ours").login is Login.MATCHES
        with session(closed) as restarted:
            assert restarted.read(name, "edited in the Secret").login is Login.DIFFERS

    def test_a_credential_of_the_other_mechanism_is_removed(self, closed):
        name = unique("app")
        with session(closed) as admin:
            for change in ({"password": "ours"}, {"removes_login": True}):
                closed.set_password(name, "back door", "SCRAM-SHA-256")
                wait_for(
                    "it",
                    lambda: all("SCRAM-SHA-256" in closed.logins(id).get(name, ()) for id in closed.ports),
                )
                assert admin.read(name, "ours").login is Login.DIFFERS
                assert not admin.apply(name, **change)
                assert list(closed.logins().get(name, ())) == [MECHANISM] * ("password" in change)

    def test_many_users_take_few_requests(self, closed):
        stem = unique("many")
        grants = frozenset(Acl.of(TOPIC, f"{stem}-{at}", "Read") for at in range(5))
        passwords = {f"{stem}-{at}": f"password {at}" for at in range(60)}
        with session(closed) as admin:
            assert not admin.apply_all(
                {name: PrincipalChange(text, grants) for name, text in passwords.items()}
            )
            assert admin.sent.count("CreateAcls") == 1
            assert admin.sent.count("AlterUserScramCredentials") == (2 if closed.zookeeper else 1)
            admin.sent.clear()
            assert set(admin.read_all(passwords).values()) == {Principal(Login.MATCHES, grants)}
            assert sorted(set(admin.sent)) == ["DescribeAcls", "DescribeUserScramCredentials"]
            assert len(admin.sent) == 2 * len(closed.ports)
            assert not admin.apply_all(
                dict.fromkeys(passwords, PrincipalChange(None, frozenset(), grants, True))
            )
        assert not closed.logins().keys() & passwords.keys()

    @pytest.mark.parametrize("declares", [True, False], ids=["declared", "hidden"])
    def test_no_login_is_made_for_the_operator_or_a_super_user(self, closed, declares):
        name = unique("app")
        # As an operator leaves it that is killed in a probe.
        if not declares:
            closed.set_password("root", "unknown", iterations=PROBE_ITERATIONS)
        with session(closed, declares=declares) as admin:
            wait_for(
                "the leftover",
                lambda: declares or all("root" in closed.logins(id) for id in closed.ports),
            )
            failures = admin.apply_all({one: PrincipalChange("secret") for one in ("root", "operator", name)})
            assert {one: failure.lasting for one, failure in failures.items()} == {
                "root": True,
                "operator": True,
            }
            found = admin.read_all(dict.fromkeys(["root", "operator", "ANONYMOUS", name]))
        assert [principal.protected for principal in found.values()] == [
            "is a super user",
            "is the operator's own user",
            "is the brokers' own user",
            "",
        ]
        assert closed.accepts(name, "secret")
        assert not closed.logins().keys() & {"root", "operator"}
        wait_for("the ACL of the probe to go", lambda: not closed.acls("*"), timeout=10)

    def test_each_acl_that_the_operator_lacks_is_named(self, closed):
        name, describe, alter = (
            unique("app"),
            *(Acl.of(CLUSTER, "kafka-cluster", one) for one in ("Describe", "Alter")),
        )
        with (
            pytest.raises(UnsupportedError, match="Describe on the cluster"),
            session(closed, login=LIMITED),
        ):
            pass
        closed.grant("limited", describe)
        try:
            # Without DescribeConfigs the brokers hide their keys, as a managed service does.
            with session(closed, login=LIMITED) as admin:
                assert admin.security.clients == ClientSettings(closed.address, MECHANISM, True)
                assert admin.security.is_open_by_default
                assert admin.first_acls(Acl.of(TOPIC, name, "Read")) == {}
                assert not admin.sweep().is_open_by_default
                for change in ({"password": "secret"}, {"grants": [describe]}):
                    assert "lacks an ACL: Alter on the cluster" in admin.apply(name, **change).message
                closed.grant("limited", alter)
                assert not admin.apply(name, "secret", grants=[Acl.of(TOPIC, name, "Read")])
                assert closed.accepts(name, "secret")
        finally:
            closed.revoke("limited", describe, alter)
            wait_for(
                "the ACLs to go",
                lambda: not any(closed.acls("limited", id) for id in closed.ports),
            )


class OpenContract:
    def test_a_first_acl_names_the_resources_in_use(self, open_kafka):
        stem = unique("open")
        for topic in ("written", "read", "idle", "guarded"):
            open_kafka.create(f"{stem}.{topic}")
        for topic in ("written", "guarded"):
            messages.produce(open_kafka.bootstrap, f"{stem}.{topic}", 1)
        messages.commit(open_kafka.bootstrap, f"{stem}.read", f"{stem}.group", 0)
        open_kafka.begin_transactions(f"{stem}.id")
        open_kafka.grant("other", Acl.of(TOPIC, f"{stem}.g*", "Describe", allows=False))
        expected = {
            (TOPIC, "written"): ["written"],
            (TOPIC, "idle"): [],
            (TOPIC, "absent"): [],
            (TOPIC, "*"): ["read", "written"],
            (GROUP, "*"): ["group"],
            (GROUP, "new"): [],
            (TRANSACTIONAL_ID, "id"): ["id"],
        }
        first = {
            Acl.of(resource, f"{stem}.{name}", "Describe"): FirstAcl(
                [f"{resource} {stem}.{one}" for one in used]
            )
            for (resource, name), used in expected.items()
        }
        first[Acl.of(CLUSTER, "kafka-cluster", "Describe")] = FirstAcl(["cluster kafka-cluster"])
        not_first = [Acl.of(TOPIC, f"{stem}.{name}", "Read") for name in ("guarded", "gu*")]
        with session(open_kafka) as admin:
            assert admin.security.is_open_by_default
            assert admin.first_acls(*first, *not_first) == first

    def test_an_operator_that_is_no_super_user_would_shut_itself_out(self, open_kafka):
        open_kafka.grant("other", Acl.of(TOPIC, unique("guarded"), "Read"))
        asked = [Acl.of(resource, unique("new"), "Describe") for resource in (TOPIC, GROUP, TRANSACTIONAL_ID)]
        for declares in (True, False):
            with session(open_kafka, declares=declares, login=LIMITED) as admin:
                topic, group, id = (admin.first_acls(*asked)[acl].shuts_out_own for acl in asked)
            assert "the operator (User:limited) would lose" in topic
            assert "add it to super.users" in group
            assert not id
        with session(open_kafka, declares=False) as admin:
            assert admin.first_acls(*asked) == dict.fromkeys(asked, FirstAcl([]))
            failures = admin.apply_all({name: PrincipalChange("secret") for name in ("root", unique("app"))})
            assert list(failures) == ["root"]
            assert admin.sweep().is_open_by_default
