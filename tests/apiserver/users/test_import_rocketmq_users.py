"""Users that somebody made by hand on real RocketMQ brokers, imported and applied. A soak runs it on Java."""

import pytest

from brokerconfig.engines.acls import Acl
from brokerconfig.engines.targets import BrokerLogin, Credentials
from tests.apiserver.external.rocketmqs import OWNER, RUST
from tests.apiserver.users.authorized_rocketmq import (
    AuthorizedSite,
    entries,
    groups,
    put_entry,
    put_user,
    users,
)
from tests.apiserver.users.imported import apply_import, from_pods, run_import, users_in
from tests.unit.importing.test_running import Pod

PASSWORD = "kept-by-its-owner"


@pytest.fixture
def engine():
    return RUST


def test_an_applied_import_changes_no_user_acl_or_group(attached, engine, tmp_path):
    with AuthorizedSite(engine, tmp_path / "site") as site:
        brokers = site.registered(*(site.broker(group, acls=True) for group in "ab"))
        for broker in brokers:
            for name in ("Pay_App", "patchy"):
                put_user(broker, name, PASSWORD)
            put_entry(broker, "Pay_App", "Topic:pay-*", "Pub", "Sub", "Get")
            put_entry(broker, "Pay_App", "Group:billing", "Sub")
            put_entry(broker, "Pay_App", "Topic:pay-secret", "Sub", decision="Deny")
        put_entry(brokers[0], "patchy", "Topic:orders", "Pub")
        (file := tmp_path / "tools.yml").write_text(
            "accessKey: {username}\nsecretKey: {password}\n".format(**OWNER)
        )

        def state():
            stored = [path for one in brokers for path in one.home.rglob("*.json") if "auth" in path.parts]
            acls = [entries(one, name) for one in brokers for name in users(one)]
            written = {path: path.stat().st_mtime_ns for path in stored}
            assert written or engine != RUST
            return acls, written, [(users(one), groups(one), one.writes()) for one in brokers]

        before = state()
        words = (f"--bootstrap={site.name_server.address}", f"--engine={engine}", f"--command-config={file}")

        bodies, report, output = run_import(attached, *words)

        assert apply_import(attached, bodies, report, **OWNER) == set()
        assert state() == before
        assert PASSWORD not in output and OWNER["password"] not in output
        (user,) = users_in(bodies).values()
        assert user["spec"] == {
            "clusterRef": {"name": attached.name},
            "authentication": {"type": "External", "principal": "Pay_App"},
            "adopt": True,
            "produces": ["pay-*"],
            "consumes": [{"queue": "pay-*", "group": "billing"}],
            "acls": [
                {"resource": "topic", "name": "pay-secret", "operations": ["Sub"], "type": "Deny"},
            ],
        }
        assert any(row["of"] == ["user patchy"] and "differs" in row["reason"] for row in report["leftOut"])
        assert any(OWNER["username"] in note for note in report["notes"])

        login = Credentials(login=BrokerLogin("PLAIN", OWNER["username"], OWNER["password"]))
        found, _ = from_pods(engine, bodies[0]["spec"]["version"], Pod(brokers[0].port, credentials=login))
        assert found.keys() == {"Pay_App", "patchy"} and found["patchy"] == {Acl.of("topic", "orders", "Pub")}
