"""`auth` in the broker charts: what it renders, and which steps admission lets a running cluster take."""

import itertools
from dataclasses import replace
from functools import cache

import pytest
import yaml

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.context import Judgement
from brokerconfig.api.base import Manifest
from brokerconfig.brokers.rendering import file_text
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines import properties
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.platforms.statefulset.topology import StatefulSet
from brokerconfig.state.ledger import BrokerEntry, Ledger
from tests.apiserver.charts.test_null_values import helm
from tests.unit.specs import siblings_of

ON = {"auth": {"enabled": True}}
TLS = {"tls": {"secretName": "certificates"}}
OUTSIDE = {"external": {"enabled": True, "hosts": ["a", "b", "c"]}}
PROTOCOLS, VOTERS = "listener.security.protocol.map", "controller.quorum.bootstrap.servers"
KAFKA_LAYOUTS = {
    "combined": {},
    "apart, with TLS": {"controllers": {"replicas": 3}, **TLS},
    "one node": {"main": {"replicas": 1}},
}
RUNNING = {
    **{name: ("kafka", values, ["open", "nodes", ""]) for name, values in KAFKA_LAYOUTS.items()},
    **{engine: ("rocketmq", {"engine": engine}, ["open", ""]) for engine in ("rocketmq", "rocketmq-rust")},
}


class Rendered:
    def __init__(self, chart, values):
        done = helm(chart, values)
        assert done.returncode == 0, done.stderr
        self.text, self.objects = done.stdout, list(filter(None, yaml.safe_load_all(done.stdout)))
        (self.manifest,) = map(Manifest.of, self.of_kind("BrokerCluster"))
        self.cluster = read_cluster(self.manifest)

    def of_kind(self, kind):
        return [body for body in self.objects if body["kind"] == kind]

    def siblings(self, ledger=None):
        found = {body["metadata"]["name"]: StatefulSet.of(body) for body in self.of_kind("StatefulSet")}
        return siblings_of(stateful_sets=found, ledger=ledger or Ledger())

    def desired(self, ledger=None):
        siblings = self.siblings(ledger)
        return siblings.resolve(self.cluster, siblings.nodes(self.cluster))

    def faults(self, ledger):
        return [str(fault) for fault in judge_cluster(self.manifest, None, self.siblings(ledger)).faults]

    def serving(self, before=None):
        """The ledger once every node has restarted on these values."""
        desired = self.desired(before)
        ledger = Ledger(bootstrap=desired.bootstrap, booted=True)
        for wanted in desired.brokers.values():
            ledger, marker = ledger.with_record(wanted.at_start)
            entry = BrokerEntry(node=wanted.node, file=marker, good=marker, identity=wanted.identity)
            ledger = ledger.with_entries([entry])
        return ledger


@cache
def steps(name):
    chart, values, stages = RUNNING[name]
    auths = [{}, *({"enabled": True, "stage": stage} for stage in stages)]
    return [Rendered(chart, {**values, "auth": auth}) for auth in auths]


@pytest.mark.parametrize("name", RUNNING)
def test_a_new_cluster_passes_admission_and_no_stage_changes_a_brokers_pod(name):
    off, *stages = steps(name)

    assert judge_cluster(stages[-1].manifest, None, stages[-1].siblings()) == Judgement()
    for stage in stages:
        pairs = zip(off.of_kind("StatefulSet"), stage.of_kind("StatefulSet"), strict=True)
        assert {new["metadata"]["name"] for old, new in pairs if old != new} <= {"orders-controllers"}
    assert "clients" not in off.manifest.spec
    assert off.cluster.spec.admin.auth is None


@pytest.mark.parametrize("name", RUNNING)
def test_a_running_cluster_may_take_each_step_and_take_it_back(name):
    ledger = steps(name)[0].serving()
    for before, after in itertools.pairwise(steps(name)):
        assert after.faults(ledger) == []
        ledger = after.serving(ledger)
        assert before.faults(ledger) == []


@pytest.mark.parametrize("name", RUNNING)
def test_the_last_step_is_refused_until_every_node_runs_the_one_before(name):
    *earlier, before, last = steps(name)
    first_boot = earlier[0].serving()
    ready = before.serving(first_boot)
    for step in earlier:
        behind = step.serving(first_boot)
        straggler = next(entry for entry in behind.brokers.values() if "broker" in entry.node.roles)
        in_mid_roll = replace(ready, records={**ready.records, **behind.records}).with_entries([straggler])

        assert "set auth.stage to open" in last.faults(behind)[0]
        assert "set auth.stage to open" in last.faults(in_mid_roll)[0]


def test_the_operator_stays_on_kafkas_old_listener_until_every_broker_has_the_new_one():
    ports = [
        [step.cluster.access(pool).port for pool in ("main", "controllers")]
        for step in steps("apart, with TLS")
    ]

    assert ports == [[None, None], [9092, None], [None, None], [None, None]]


@pytest.mark.parametrize("name", KAFKA_LAYOUTS)
def test_each_probe_is_on_a_port_that_the_node_binds_in_that_stage_and_the_one_before(name):
    for before, after in itertools.pairwise(steps(name)):
        for body in after.of_kind("StatefulSet"):
            (container,) = body["spec"]["template"]["spec"]["containers"]
            ports = {port["name"]: port["containerPort"] for port in container["ports"]}
            for step in (before, after):
                values = step.desired().brokers[f"{body['metadata']['name']}-0"].values
                bound = [listener.port for listener in addresses.listeners(values)]
                assert ports[container["startupProbe"]["tcpSocket"]["port"]] in bound
        for body in after.of_kind("Service"):
            numbers = [port["port"] for port in body["spec"]["ports"]]
            assert len(set(numbers)) == len(numbers)


def test_kafkas_nodes_cannot_move_before_their_listeners_are_there():
    off, _, nodes, _ = steps("combined")

    assert "would split the cluster in mid-roll" in nodes.faults(off.serving())[0]


def test_a_plain_cluster_gains_tls_with_its_logins_only_if_the_chart_is_told_that_it_is_plain():
    ledger = steps("one node")[0].serving()
    values = {**KAFKA_LAYOUTS["one node"], **TLS, "auth": {"enabled": True, "stage": "open"}}

    assert "set auth.migrateFrom to PLAINTEXT" in Rendered("kafka", values).faults(ledger)[0]
    values["auth"]["migrateFrom"] = "PLAINTEXT"
    assert Rendered("kafka", values).faults(ledger) == []


def test_each_file_has_the_voters_on_the_port_of_its_own_controller_listener():
    def ports(ledger):
        files = (file_text(off.cluster.engine, ledger, entry) for entry in ledger.brokers.values())
        voters = (addresses.items(properties.parse(text)[VOTERS]) for text in files)
        return {voter.rpartition(":")[2] for voter in itertools.chain(*voters)}

    off, opened, nodes, last = steps("apart, with TLS")
    before, after = opened.serving(off.serving()), nodes.serving(off.serving())
    rolled_back = before.with_entries(
        replace(entry, identity=after.brokers[name].identity) for name, entry in before.brokers.items()
    )

    assert [ports(ledger) for ledger in (before, rolled_back)] == [{"9093"}] * 2
    assert [ports(ledger) for ledger in (after, last.serving(after), last.serving())] == [{"9097"}] * 3


@pytest.mark.parametrize(
    ("values", "protocol"),
    [
        ({"config": {PROTOCOLS: "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"}}, "SASL_PLAINTEXT"),
        ({"controllers": {"replicas": 3}, **TLS, **OUTSIDE}, "SASL_SSL"),
    ],
)
def test_every_listener_of_kafka_takes_a_login(values, protocol):
    rendered = Rendered("kafka", {**ON, **values})

    assert rendered.faults(None) == []
    for wanted in rendered.desired().brokers.values():
        listeners = [listener.name for listener in addresses.listeners(wanted.values)]
        assert {addresses.protocol_of(name, wanted.values) for name in listeners} == {protocol}
        assert wanted.values["super.users"] == "User:cluster-admin"
        if "EXTERNAL" in listeners:
            assert wanted.values["listener.name.external.sasl.enabled.mechanisms"] == ("SCRAM-SHA-512",)


def test_further_super_users_and_client_addresses_are_kept():
    own = {"config": {"super.users": "User:CN=a,O=b c; User:ops"}, "clients": {"bootstrap": ["lb:9096"]}}
    spec = Rendered("kafka", {**ON, **own}).manifest.spec

    assert spec["config"]["super.users"] == "User:cluster-admin;User:CN=a,O=b c;User:ops"
    assert spec["clients"] == {"listener": "SASL", "bootstrap": ["lb:9096"]}


@pytest.mark.parametrize(
    ("chart", "values", "address"),
    [
        ("kafka", {"racks": [{"name": "a", "firstId": 0, "replicas": 3}]}, "orders.default.svc:9096"),
        ("rocketmq", {}, "orders-nameserver-0.orders-nameserver.default.svc:9876"),
    ],
)
def test_each_render_is_the_same_and_sends_clients_to_a_service(chart, values, address):
    rendered = Rendered(chart, {**ON, **values})
    host, port = address.split(":")
    ports = {body["metadata"]["name"]: body["spec"]["ports"] for body in rendered.of_kind("Service")}

    assert rendered.text == Rendered(chart, {**ON, **values}).text
    assert rendered.manifest.spec["clients"]["bootstrap"] == [address]
    assert int(port) in [one["port"] for one in ports[host.split(".")[-3]]]


OPEN = {"auth": {"enabled": True, "stage": "open"}}


@pytest.mark.parametrize(
    ("chart", "values", "said"),
    [
        ("kafka", {"auth": {"stage": "open"}}, "auth.stage: it is a step towards auth.enabled"),
        ("kafka", {"sasl": {"secretName": "users"}}, "remove one of the two"),
        ("kafka", {"admin": {"auth": {"mechanism": "PLAIN"}}}, "remove admin.auth"),
        ("kafka", {"config": {"allow.everyone.if.no.acl.found": True}}, "acl.found: auth.enabled sets"),
        ("kafka", {"main": {"config": {"listeners": "PLAINTEXT://:9092"}}}, "main.config.listeners: auth"),
        ("kafka", {"main": {"config": {"super.users": "User:a"}}}, "move it to config"),
        ("kafka", {"config": {"allow": {"everyone.if.no.acl.found": True}}}, "with its full name"),
        ("kafka", {"config": {PROTOCOLS: "EXTERNAL:PLAINTEXT"}}, "remove EXTERNAL:PLAINTEXT"),
        ("kafka", {**OPEN, **OUTSIDE}, "empty external.hosts"),
        ("kafka", {**OPEN, **TLS, "config": {"ssl.client.auth": "required"}}, "those with a certificate"),
        ("kafka", {"auth": {**OPEN["auth"], "migrateFrom": "SSL"}}, "SSL needs tls.secretName"),
        ("rocketmq", {"auth": {"stage": "open"}}, "auth.stage: it is a step towards auth.enabled"),
        ("rocketmq", {"auth": {"enabled": True, "stage": "nodes"}}, "/auth/stage"),
        ("rocketmq", {"acl": {"secretName": "users"}}, "remove one of the two"),
        ("rocketmq", {"admin": {"auth": {"mechanism": "PLAIN"}}}, "admin.auth: auth.enabled sets"),
        ("rocketmq", {"config": {"broker": {"authorizationEnabled": False}}}, "auth.enabled decides"),
        ("rocketmq", {"groups": [{"name": "a", "config": {"authenticationWhitelist": "10"}}]}, "groups[0]"),
    ],
)
def test_what_does_not_go_with_it_is_refused_with_the_fix(chart, values, said):
    assert said in helm(chart, {**ON, **values}).stderr
