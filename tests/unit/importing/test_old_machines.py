"""No address or port of the old machines reaches the pods, and each file has its own role."""

import json

import pytest
import yaml

from tests.unit.cli.calling import call
from tests.unit.importing.importing import of_text, of_texts


def roles(result):
    return [pool["roles"] for pool in result.cluster["pools"]]


def test_kafka_brokers_on_one_machine_get_one_port_and_their_pods_names(tmp_path):
    files = (
        f"process.roles=broker\nnode.id={id}\nlisteners=PLAINTEXT://{host}:{9092 + id}\n"
        f"advertised.listeners=PLAINTEXT://{host}:{29092 + id}"
        for id, host in enumerate(("ant", "10.0.0.5", "{{ inventory_hostname }}"))
    )
    result = of_texts("kafka", tmp_path, *files)

    assert result.cluster["pools"][0]["config"] == {
        "listeners": ["PLAINTEXT://:9092"],
        "advertised.listeners": ["PLAINTEXT://$(POD_FQDN):9092"],
    }
    assert not result.specs("BrokerOverride")


def test_a_host_that_the_pod_resolves_is_kept():
    provider = "org.apache.kafka.common.config.provider.EnvVarConfigProvider"
    text = f"config.providers=env\nconfig.providers.env.class={provider}\n"
    result = of_text("kafka", text + "advertised.listeners=PLAINTEXT://${env:NODE}:30092")

    assert result.config["advertised.listeners"] == ["PLAINTEXT://${env:NODE}:30092"]


def test_zookeepers_control_plane_listener_is_dropped():
    result = of_text(
        "kafka",
        "zookeeper.connect=zk\ncontrol.plane.listener.name=CONTROLLER\n"
        "listeners=PLAINTEXT://:9094,CONTROLLER://:9091",
    )

    assert result.cluster["pools"][0]["config"] == {"listeners": ["PLAINTEXT://:9094"]}


def test_a_kafka_file_with_only_the_controllers_listener_is_a_controllers():
    assert roles(of_text("kafka", "node.id=1\nlisteners=CONTROLLER://:9093"))[0] == ["controller"]


@pytest.mark.parametrize("engine", ["rocketmq", "rocketmq-rust"])
def test_rocketmq_keeps_nothing_of_its_machines(engine, tmp_path):
    files = (
        f"brokerName=a\nbrokerId={id}\nbrokerRole={role}\nnamesrvAddr=old-names:9876\nbindAddress=10.0.0.5\n"
        f"haMasterAddress=10.0.0.5:30912\nlistenPort={30911 + 10 * id}"
        for id, role in enumerate(("SYNC_MASTER", "SLAVE"))
    )
    result = of_texts(engine, tmp_path, *files, "kvConfigPath=/kv\nbindAddress=10.0.0.6")

    assert result.config == {"brokerRole": "SYNC_MASTER", "nameserver.kvConfigPath": "/kv"}
    assert not result.specs("BrokerOverride")


@pytest.mark.parametrize(
    ("ports", "kept"), [((9886, 9886), {"nameserver.listenPort": 9886}), ((9876, 9886), {})]
)
def test_only_a_port_that_all_name_servers_share_is_kept(tmp_path, ports, kept):
    servers = (f"orderMessageEnable=true\nlistenPort={port}" for port in ports)
    result = of_texts("rocketmq", tmp_path, "brokerName=a\nlistenPort=30911", *servers)

    assert result.config == {"nameserver.orderMessageEnable": True, **kept}
    assert not result.specs("BrokerOverride")


def test_brokers_in_controller_mode_get_controllers_of_their_own():
    result = of_text("rocketmq", "brokerName=a\nenableControllerMode=true\ncontrollerAddr=10.0.0.5:9878")

    assert roles(result) == [["broker"], ["controller"]]
    assert "10.0.0.5" not in result.text


@pytest.mark.parametrize(
    ("text", "others"),
    [
        ('nodeId = 1\nlistenAddr = "a:9878"\n[observability.metrics]\nexporter = "disable"', ["controller"]),
        ("jRaftServerId=a:9880\ncontrollerType=jRaft", ["controller"]),
        ("kvConfigPath=/kv\ntls.enable=true\ntls.server.certPath=/a\ntls.server.keyPath=/k", ["nameserver"]),
        ("listenPort=9876", ["nameserver"]),
        (
            "enableControllerInNamesrv=true\ncontrollerDLegerGroup=g\ncontrollerDLegerSelfId=n0",
            ["controller", "nameserver"],
        ),
    ],
)
def test_a_rocketmq_files_role_follows_from_the_keys_that_only_it_has(tmp_path, text, others):
    result = of_texts("rocketmq-rust", tmp_path, "brokerName=a", text)

    assert roles(result) == [["broker"], *([role] for role in others)]
    assert result.config.get("enableControllerMode") is (False if "controller" in others else None)
    assert "controller.controllerType" not in result.config


def test_dledgers_members_become_one_group(tmp_path):
    files = (f"brokerName=a\nenableDLegerCommitLog=true\ndLegerSelfId=n{id}" for id in range(3))

    assert roles(of_texts("rocketmq", tmp_path, *files)) == [["broker"]]


def test_fluxmq_binds_no_address_of_its_machine():
    text = """
    server:
      mqtt: {tcp: {v3: {addr: "10.0.0.5:1883"}, v5: {addr: "127.0.0.1:1884"}}}
      health_addr: old.example:8081
      admin_api_addr: 127.0.0.1:9082
    cluster:
      etcd: {client_addr: "10.0.0.5:2379"}
      raft:
        enabled: true
        groups: {hot: {bind_addr: "10.0.0.5:7200", peers: {n2: "10.0.0.6:7200"}}}
    """
    result = of_text("fluxmq", text)
    keys = (
        "server.mqtt.tcp.v3.addr",
        "server.mqtt.tcp.v5.addr",
        "server.health_addr",
        "server.admin_api_addr",
    )

    assert [result.config[key] for key in keys] == [":1883", "127.0.0.1:1884", ":8081", ":9082"]
    assert result.config["cluster.etcd.client_addr"] == "127.0.0.1:2379"
    assert "10.0.0." not in result.text


def test_a_changed_address_is_not_accepted_in_advance():
    (cluster,) = json.loads(of_text("fluxmq", "server: {admin_api_addr: '127.0.0.1:8082'}").text)["items"]

    assert "annotations" not in cluster["metadata"]


@pytest.mark.parametrize(("ports", "port"), [((7001, 7002, 7003), 7001), ((None, 7002, 7003), 7948)])
def test_fluxmq_peers_are_dialled_on_the_port_that_they_bind(tmp_path, ports, port):
    files = (
        f"cluster:\n  node_id: n{id}\n" + (f"  transport: {{bind_addr: '127.0.0.1:{own}'}}" if own else "")
        for id, own in enumerate(ports)
    )
    result = of_texts("fluxmq", tmp_path, *files)
    transport = yaml.safe_load(result.rendered("fluxmq-1"))["cluster"]["transport"]

    assert not result.specs("BrokerOverride")
    assert transport.get("bind_addr", "0.0.0.0:7948") == f"0.0.0.0:{port}"
    assert {address.rpartition(":")[2] for address in transport["peers"].values()} == {str(port)}


def test_validate_refuses_a_fluxmq_node_on_another_port_than_its_peers_dial():
    manifests = json.loads(of_text("fluxmq", "log: {level: info}").text)
    spec = {"clusterRef": {"name": "fluxmq"}, "target": {"brokers": ["fluxmq-1"]}}
    spec["config"] = {"cluster.transport.bind_addr": ":7002"}
    manifests["items"].append(
        {**manifests["items"][0], "kind": "BrokerOverride", "metadata": {"name": "port"}, "spec": spec}
    )
    done = call("validate", "-", input=json.dumps(manifests))

    assert done.exit_code == 1
    assert "fluxmq-1 binds the port 7002, and fluxmq-0 would dial it on 7948" in done.stdout
