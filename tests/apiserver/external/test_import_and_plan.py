"""`import --bootstrap` and `plan --bootstrap` on real brokers, and the real operator on what they say."""

import asyncio
import contextlib
import json
import secrets

import pytest
import yaml
from kafka.protocol.admin import AlterClientQuotasRequest, IncrementalAlterConfigsRequest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from devtools.driving import messages
from devtools.waiting import wait_for
from tests.apiserver.engines.secured_kafka import AUTHORITY, SCRAM
from tests.apiserver.external import rocketmqs
from tests.apiserver.external.attached import API, HOME, KINDS
from tests.apiserver.external.plain_kafka import FIRST
from tests.apiserver.external.request_log import request_log
from tests.apiserver.external.service import Service
from tests.apiserver.queues.brokers import BROKER, CLUSTER_ID, HOST, VERSION, Outsider
from tests.unit.cli.calling import call, call_json, stream

DAY = 86_400_000
EVERYWHERE = ((0, 1, 2),)


class Owner:
    """Whoever runs the cluster. `stack` puts back what a test has changed."""

    def __init__(self, ports, logs, stack):
        self._log = request_log(HOST, dict(enumerate(ports)), logs)
        self.stack, self.address = stack, f"{HOST}:{ports[0]}"
        self.kafka = stack.enter_context(contextlib.closing(Outsider(ports)))
        self.connection = stack.enter_context(contextlib.closing(KafkaConnection(Endpoint(HOST, ports[0]))))

    async def topic(self, name, keys=None, on=EVERYWHERE):
        await self.kafka.create(name, {key: str(value) for key, value in (keys or {}).items()}, on)
        self.stack.push_async_callback(self.kafka.delete, name)

    async def pin(self, broker, key, value):
        await self.kafka.set_on_broker(broker, key, str(value))
        self.stack.push_async_callback(self.kafka.set_on_broker, broker, key, None)

    async def default(self, key, value):
        async def alter(text):
            resources = [(BROKER, "", [(key, int(text is None), text)])]
            reply = await self.connection.call(IncrementalAlterConfigsRequest, resources=resources)
            assert not reply.responses[0].error_code, reply

        await alter(str(value))
        self.stack.push_async_callback(alter, None)

    async def quota(self, entity, key, value):
        async def alter(remove):
            reply = await self.connection.call(
                AlterClientQuotasRequest, entries=[(entity, [(key, value, remove)])]
            )
            assert not reply.entries[0].error_code, reply

        await alter(False)
        self.stack.push_async_callback(alter, True)

    async def watch_writes(self):
        return await self.stack.enter_async_context(self._log)

    async def run(self, *words, input=None):
        """In a thread, since a command has an event loop of its own."""
        return await asyncio.to_thread(call, *words, "--bootstrap", self.address, input=input)

    async def plan(self, text):
        return await asyncio.to_thread(call_json, "plan", "-", "--bootstrap", self.address, input=text)


@pytest.fixture
async def owner(ports, tmp_path_factory):
    async with contextlib.AsyncExitStack() as stack:
        yield Owner(ports, list(tmp_path_factory.getbasetemp().glob("kafka[0-9]*/[0-2].log")), stack)


def objects(attached, address, *children, **spec):
    spec = {"engine": "kafka", "version": VERSION, "external": {"bootstrap": [address]}, **spec}
    found = [("BrokerCluster", attached.name, spec)]
    found += ((kind, name, {"clusterRef": {"name": attached.name}, **own}) for kind, name, own in children)
    return [
        {"apiVersion": API, "kind": kind, "metadata": {"name": name}, "spec": own}
        for kind, name, own in found
    ]


def apply(attached, bodies):
    for body in bodies:
        body["metadata"]["labels"] = {"test": attached.name}
    return attached.kubectl("apply", "--filename=-", input=stream(*bodies))


def apply_and_wait(attached, bodies):
    assert "stall" not in apply(attached, bodies).stderr
    attached.kubectl(
        "wait", KINDS, f"--selector=test={attached.name}", "--for=condition=Applied", "--timeout=90s"
    )


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]


async def test_an_applied_import_writes_nothing(owner, attached):
    pay = f"pay{secrets.token_hex(2)}"
    shared = {"retention.ms": 7 * DAY, "compression.type": "zstd"}
    await owner.topic(f"{pay}.in", shared | {"segment.bytes": 1 << 28})
    await owner.topic(f"{pay}.Out_2", shared | {"leader.replication.throttled.replicas": "*"})
    await owner.topic(f"{pay}.alone", shared | {"min.insync.replicas": 2}, on=((1,),))
    await owner.topic(f"{pay}.short", shared | {"retention.ms": DAY})
    await owner.topic(f"_{pay}", {"cleanup.policy": "compact"})
    await owner.default("log.cleaner.backoff.ms", 20_000)
    await owner.default("log.cleaner.delete.retention.ms", 2 * DAY)
    await owner.pin(1, "log.cleaner.backoff.ms", 25_000)
    await owner.pin(2, "leader.replication.throttled.rate", 1 << 20)
    await owner.quota([("user", f"CN={pay}")], "producer_byte_rate", 10.0 * 2**20)
    await owner.quota([("ip", None)], "connection_creation_rate", 100_000.0)
    await owner.topic(f"{pay}-last")  # once every broker shows this, each has all of the above
    writes = await owner.watch_writes()

    done = await owner.run("import", "--name", attached.name, "--namespace", HOME)
    assert done.exit_code == 0, done.stderr
    bodies = list(yaml.safe_load_all(done.stdout))
    specs = {
        body["spec"].get("match") or body["spec"].get("queue") or body["metadata"]["name"]: body["spec"]
        for body in bodies
    }
    cluster = specs[attached.name]
    assert (cluster["version"], cluster["config"]["log.cleaner.delete.retention.ms"]) == (VERSION, "2d")
    assert cluster["external"] == {"bootstrap": [owner.address], "clusterId": CLUSTER_ID}
    assert specs[f"{attached.name}-broker-1"]["config"] == {"log.cleaner.backoff.ms": "25s"}
    assert specs[f"{pay}.*"]["config"] == {"compression.type": "zstd"}
    assert specs[f"{pay}.Out_2"]["retention"] == {"maxAge": "7d"}
    quota = next(spec for spec in specs.values() if spec.get("target") == {"client": {"user": f"CN={pay}"}})
    assert quota["config"] == {"producer_byte_rate": "10Mi"}
    said = "\n".join(lines_of(done.stderr))
    for expected in (
        "all brokers log.cleaner.backoff.ms is not what every broker runs",
        "broker 2 leader.replication.throttled.rate is a reassignment's throttle",
        f"queue {pay}.Out_2 leader.replication.throttled.replicas is a reassignment's throttle",
        f"queue {pay}.alone min.insync.replicas ",
        "quota ip=<default> is for a client that",
        f'externalHosts: ["{HOST}"]',
    ):
        assert expected in said
    assert (await owner.run("import", "--strict")).exit_code == 1
    assert call("validate", "-", input=done.stdout).stdout.endswith("no faults\n")
    planned = await owner.run("plan", "-", input=done.stdout)
    assert (planned.exit_code, planned.stdout.splitlines()[-1]) == (0, "Plan: no changes")

    apply_and_wait(attached, bodies)
    assert await writes() == set()
    # The log does show a write.
    attached.kubectl("patch", f"queuepolicy/{pay}.in", "--type=merge", '--patch={"spec": {"partitions": 2}}')
    attached.until("Applied", f"queuepolicy/{pay}.in")
    assert await writes() == {"CREATE_PARTITIONS"}


async def test_a_plan_writes_nothing_and_is_what_the_operator_then_does(owner, attached):
    pay = f"pay{secrets.token_hex(2)}"
    await owner.topic(f"{pay}.held", {"retention.ms": 30 * DAY})
    await owner.topic(f"{pay}.empty", {"retention.ms": 30 * DAY})
    await owner.topic(f"{pay}.inherits", on=((0, 1, 2), (1, 2, 0)))
    await owner.quota([("user", pay)], "producer_byte_rate", 1024.0)
    for topic, count, days_old in (("held", 100, 10), ("held", 900, 0), ("inherits", 5, 3)):
        await asyncio.to_thread(messages.produce, owner.address, f"{pay}.{topic}", count, days_old)
    await asyncio.to_thread(messages.commit, owner.address, f"{pay}.held", pay, 60)
    bodies = objects(
        attached,
        owner.address,
        ("QueuePolicy", f"{pay}.held", {"retention": {"maxAge": "5d"}}),
        ("QueuePolicy", f"{pay}.empty", {"retention": {"maxAge": "5d"}, "partitions": 2}),
        ("QueuePolicy", f"{pay}.inherits", {"partitions": 1}),
        ("QueuePolicy", f"{pay}.new", {"partitions": 2, "replicas": 3}),
        ("QueuePolicy", f"all-{pay}", {"match": f"{pay}.*", "config": {"compression.type": "lz4"}}),
        (
            "BrokerOverride",
            pay,
            {"target": {"client": {"user": pay}}, "config": {"producer_byte_rate": 2048}},
        ),
        ("BrokerOverride", "one", {"target": {"brokers": [1]}, "config": {"log.cleaner.backoff.ms": 30_000}}),
        config={"num.partitions": 5, "log.retention.ms": "1d"},
    )
    text, writes = stream(*bodies), await owner.watch_writes()

    code, report = await owner.plan(text)
    holds = {
        change["hold"]["resource"]: change["hold"]
        for change in report["clusters"][0]["changes"]
        if change["hold"]
    }
    hold, of_cluster = holds[f"queuepolicy/{pay}.held"], holds[attached.cluster]
    assert (code, hold["cost"]["unread"], hold["cost"]["groups"]) == (1, 40, [pay])
    assert f"{pay}.inherits" in of_cluster["cost"]["queues"]
    (fault,) = report["faults"]
    assert fault["object"] == f"QueuePolicy/{pay}.inherits" and "cannot be taken away" in fault["message"]
    lines = lines_of((await owner.run("plan", "-", input=text)).stdout)
    for expected in (
        "live: log.cleaner.backoff.ms 15s -> 30s (broker 1)",
        f"live: producer_byte_rate 1Ki -> 2Ki (user={pay})",
        f"live: retention.ms 30d -> 5d (queue {pay}.empty, deletes nothing today)",
        f"live: partitions 1 -> 2 (queue {pay}.empty, keys move to other partitions)",
        f"live: creates queue {pay}.new; with 2 partitions, 3 replicas, compression.type=lz4",
        "not applied: num.partitions 1 -> 5 (3 brokers)",
    ):
        assert expected in lines
    assert any(line.startswith("live: compression.type unset -> lz4 (3 queues: ") for line in lines)
    assert not any(line.startswith("live: log.retention.ms") for line in lines)
    assert hold["tokens"][0] in (await owner.run("plan", "-", "--output=markdown", input=text)).stdout

    approving = json.loads(json.dumps(bodies))
    approving[1]["metadata"]["annotations"] = {"brokerconfig.dev/discard": hold["tokens"][0]}
    changes = (await owner.plan(stream(*approving)))[1]["clusters"][0]["changes"]
    approved = [change for change in changes if change["targets"] == [f"{pay}.held"]]
    assert [(change["kind"], change["reason"]) for change in approved] == [
        ("live", "Edit"),
        ("discard", "Edit"),
    ]
    assert approved[1]["hold"] == hold | {"approved": True}
    assert await writes() == set()

    owner.stack.push_async_callback(owner.kafka.delete, f"{pay}.new")
    owner.stack.push_async_callback(owner.kafka.set_on_broker, 1, "log.cleaner.backoff.ms", None)
    apply(attached, bodies)
    for resource, predicted in holds.items():
        discard = attached.until("WouldDiscard", resource, condition="Stalled")["discard"]
        counts = {name: value for name, value in predicted["cost"].items() if name != "summary"}
        assert discard == {"token": predicted["tokens"][0], **counts}
    attached.until("InvalidConfig", f"queuepolicy/{pay}.inherits", saying="cannot be taken away")
    attached.until("Applied", f"queuepolicy/{pay}.empty")
    assert await owner.kafka.keys(f"{pay}.empty") == {"retention.ms": str(5 * DAY), "compression.type": "lz4"}
    attached.until("Applied", f"queuepolicy/{pay}.new")
    attached.until("Applied", "brokeroverride/one")

    def explained(key):
        words = ("explain", attached.name, key, "-n", HOME, "--kubeconfig", attached.api_server.kubeconfig)
        return lines_of(call(*words).stdout)

    assert f"0 5 1 awaits a restart BrokerCluster/{attached.name}" in await asyncio.to_thread(
        explained, "num.partitions"
    )
    assert "0 unset 3 not declared the broker itself" in await asyncio.to_thread(
        explained, "offsets.topic.num.partitions"
    )


async def test_a_plan_for_another_cluster_id_is_an_error(owner, attached):
    bodies = objects(attached, owner.address, external={"bootstrap": [owner.address], "clusterId": "other"})
    done = await owner.run("plan", "-", input=stream(*bodies))
    assert (done.exit_code, done.stdout) == (2, "")
    assert f"leads to the cluster {CLUSTER_ID}, but the clusterId of {attached.name} is other" in done.stderr


async def test_a_teams_policies_are_planned_without_their_cluster(owner, attached):
    await owner.topic("team.a_b", {"retention.ms": DAY})
    reference = {"clusterRef": {"name": "orders", "namespace": "kafka"}}
    _, *policies = objects(
        attached,
        owner.address,
        ("QueuePolicy", "longer", reference | {"queue": "team.a_b", "retention": {"maxAge": "2d"}}),
        ("QueuePolicy", "team.a.b", reference | {"replicas": 3}),
        ("QueuePolicy", "typo", reference | {"config": {"retention.mss": 1}}),
    )
    done = await owner.run("plan", "-", input=stream(*policies))
    assert done.exit_code == 1
    for expected in ("retention.ms 1d -> 2d (queue team.a_b)", "collides with", "did you mean retention.ms?"):
        assert expected in done.stdout
    assert "creates" not in done.stdout


@pytest.mark.parametrize("fixture", ["kafka_3_9", "kafka_3_9_on_zookeeper"])
def test_an_applied_import_of_kafka_3_9_writes_nothing(request, fixture, attached):
    cluster, name = request.getfixturevalue(fixture), attached.name
    for topic in "abc":
        cluster.create(f"pay{name}.{topic}", {"message.downconversion.enable": "false"})
    cluster.set_on_broker(FIRST, "log.cleaner.backoff.ms", "25000")
    log = request_log(HOST, {FIRST: cluster.ports[FIRST]}, [cluster.directory / f"{FIRST}.log"])

    async def import_and_apply():
        async with log as writes:
            words = ("import", "--bootstrap", cluster.bootstrap, "--name", name)
            text = (await asyncio.to_thread(call, *words)).stdout
            planned = await asyncio.to_thread(call, "plan", "-", "--bootstrap", cluster.bootstrap, input=text)
            assert planned.stdout.endswith("Plan: no changes\n")
            apply_and_wait(attached, bodies := list(yaml.safe_load_all(text)))
            assert await writes() == set()
            return [body["spec"] for body in bodies]

    try:
        specs = asyncio.run(import_and_apply())
    finally:
        attached.kubectl("delete", attached.cluster, "--ignore-not-found")
        cluster.set_on_broker(FIRST, "log.cleaner.backoff.ms", None)
    assert (specs[0]["version"], specs[1]["config"]) == ("3.9", {"log.cleaner.backoff.ms": "25s"})
    (pattern,) = (spec for spec in specs if spec.get("match") == f"pay{name}.*")
    assert pattern["config"] == {"message.downconversion.enable": False}


def test_what_the_user_may_not_set_is_left_out_and_would_stall(attached, kafka_3_9):
    kafka_3_9.create(attached.name, {"retention.ms": str(DAY)})
    with Service(kafka_3_9) as service:
        kafka_3_9.deny(service.source, "Describe", "DescribeConfigs", "Alter", "AlterConfigs")
        done = call("import", "--bootstrap", service.address)
        assert call("plan", "-", "--bootstrap", service.address, input=done.stdout).exit_code == 0
        quota = (
            "BrokerOverride",
            "pay",
            {"target": {"client": {"user": "pay"}}, "config": {"producer_byte_rate": 9}},
        )
        bodies = objects(attached, service.address, quota, config={"compression.type": "zstd"})
        code, report = call_json("plan", "-", "--bootstrap", service.address, input=stream(*bodies))
    named = {body["metadata"]["name"]: body["spec"] for body in yaml.safe_load_all(done.stdout)}
    assert named[attached.name]["retention"] == {"maxAge": "1d"}
    said = lines_of(done.stderr)
    assert all(
        any(line.startswith(what) and "ACL" in line for line in said) for what in ("broker keys", "quotas")
    )
    assert "do not tell their version" in done.stderr
    (cluster,) = report["clusters"]
    assert (code, cluster["changes"], [stall["reason"] for stall in cluster["stalls"]]) == (
        1,
        [],
        ["Unsupported"] * 2,
    )


def test_a_clients_file_becomes_spec_admin_and_secrets_to_create(attached, secured_kafka, tmp_path):
    (tmp_path / "ca.pem").write_text(AUTHORITY.certificate)
    login = f'username="{SCRAM.username}" password="{SCRAM.password}"'
    (file := tmp_path / "client.properties").write_text(
        f"bootstrap.servers={HOST}:{secured_kafka['SASL_SSL']}\nsecurity.protocol=SASL_SSL\n"
        f"ssl.truststore.type=PEM\nssl.truststore.location={tmp_path}/ca.pem\nsasl.mechanism={SCRAM.mechanism}\n"
        f"sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required {login};\n"
    )
    done = call("import", "--command-config", file, "--name", attached.name)
    assert f"kubectl create secret generic {attached.name}-admin-login --from-file=username" in done.stderr
    as_json = call("import", "--command-config", file, "--name", attached.name, "--output=json")
    assert SCRAM.password not in done.output + as_json.output
    assert call("plan", "-", "--command-config", file, input=done.stdout).stdout.endswith("no changes\n")
    without = call("plan", "-", f"--bootstrap={HOST}:{secured_kafka['SASL_SSL']}", input=done.stdout)
    assert without.exit_code == 2 and "--command-config" in without.stderr

    values = {"ca.crt": AUTHORITY.certificate, "username": SCRAM.username, "password": SCRAM.password}
    for secret in json.loads(as_json.stderr)["secrets"]:
        attached.secret(secret["name"], **{key: values[key] for key in secret["keys"]})
    apply_and_wait(attached, json.loads(as_json.stdout)["items"])


def test_rocketmq_with_acls_is_read_with_a_tools_yml(tmp_path):
    with rocketmqs.Site(rocketmqs.RUST, tmp_path / "site") as site:
        (broker,) = site.registered(site.broker("a", acls=True))
        broker.create("pay", queues=2)
        wait_for("the route", lambda: site.name_server.routed("pay"))
        (file := tmp_path / "tools.yml").write_text(
            "accessKey: {username}\nsecretKey: {password}\n".format(**rocketmqs.OWNER)
        )
        words, before = ("--bootstrap", site.name_server.address, f"--engine={site.engine}"), broker.writes()
        assert "give --command-config a tools.yml" in call("import", *words).stderr

        done = call("import", *words, "--command-config", file)
        assert "-admin-login" in done.stdout and rocketmqs.OWNER["password"] not in done.output
        edited = done.stdout.replace("partitions: 2", "partitions: 3")
        said = call("plan", "-", *words, "--command-config", file, input=edited).stdout
        assert "  live: partitions 2 -> 3 (queue pay" in said and said.endswith("Plan: 1 live change\n")
        assert broker.writes() == before
