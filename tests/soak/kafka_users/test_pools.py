"""Kafka's users on a broker in a pool, where the operator and the applications use two listeners."""

import asyncio
import contextlib
from dataclasses import replace

from brokerconfig.engines.kafka.admin.users.session import KafkaUserAdmin
from brokerconfig.engines.targets import Credentials
from brokerconfig.engines.users import ClientSettings, Login, PrincipalChange
from devtools.waiting import wait_for
from tests.apiserver.external.plain_kafka import FIRST
from tests.apiserver.users.authorized_kafka import MECHANISM, TRUST


def test_a_password_is_tried_on_the_listener_of_the_applications(closed):
    kafka, admin = closed, KafkaUserAdmin()
    (external,) = kafka.targets()
    values = {"listeners": f"PLAINTEXT://:{kafka.ports[FIRST]}", **kafka.hidden_keys}
    target = replace(external, port=None, allowed=None, configs=(values,), credentials=Credentials(TRUST))
    spec = kafka.spec().model_copy(update={"external": None})
    with asyncio.Runner() as runner, contextlib.ExitStack() as stack:
        stack.callback(lambda: runner.run(admin.close()))
        runner.run(admin.reach([target], None))
        assert runner.run(admin.security(spec, [target.node])).clients == ClientSettings(
            kafka.address, MECHANISM, True
        )
        assert not runner.run(admin.apply({"pooled": PrincipalChange("ours")}))

        kafka.set_password("pooled", "theirs", iterations=4099)

        wait_for(
            "a trial", lambda: runner.run(admin.read({"pooled": "ours"}))["pooled"].login is Login.DIFFERS, 20
        )
        assert (
            runner.run(admin.read({"ANONYMOUS": None}))["ANONYMOUS"].protected == "is the operator's own user"
        )
