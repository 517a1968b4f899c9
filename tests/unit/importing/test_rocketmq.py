from brokerconfig.engines import properties
from brokerconfig.engines.rocketmq.config.catalogs import java_catalog
from tests.unit.importing.importing import of_text, of_texts, sample


def test_properties_are_converted_for_the_rust_broker():
    result = sample("rocketmq-rust", "broker.conf")

    assert (
        result.config["broker.storePathRootDir"] == result.config["store.storePathRootDir"] == "/srv/rocketmq"
    )
    assert result.config["brokerIP1"] == "$(POD_FQDN)"
    assert result.cluster["pools"][0]["group"] == "east"
    assert "only Apache's Java broker" in result.fate("sendMessageThreadPoolNums")
    assert sample("rocketmq", "broker.conf").config["sendMessageThreadPoolNums"] == 6


def test_toml_paths_become_flat_names_and_a_slave_is_its_pools_second_pod():
    result = sample("rocketmq-rust", "broker.toml")

    assert (result.config["deleteWhen"], result.config["defaultTopicQueueNums"]) == ("04", 4)
    assert "brokerRole" not in result.config
    assert "firstId" not in result.cluster["pools"][0]
    row = next(key for key in result.report["keys"] if key["key"] == "store.fileReservedTime")
    assert (row["fate"], row["sources"][0].rpartition(":")[2]) == ("translated", "20")


def test_each_group_and_each_role_is_a_pool(tmp_path):
    brokers = (
        f"brokerName={group}\nbrokerId={id}\nbrokerRole={role}\nfileReservedTime={hours}\nnamesrvAddr=localhost:9876"
        for group, hours in (("east", 24), ("west", 48))
        for id, role in enumerate(("SYNC_MASTER", "SLAVE"))
    )
    result = of_texts("rocketmq", tmp_path, *brokers, "orderMessageEnable=true")

    assert result.config == {"brokerRole": "SYNC_MASTER", "nameserver.orderMessageEnable": True}
    assert [(pool["name"], pool["roles"], pool.get("config")) for pool in result.cluster["pools"]] == [
        ("east", ["broker"], {"fileReservedTime": 24}),
        ("west", ["broker"], {"fileReservedTime": 48}),
        ("nameserver", ["nameserver"], None),
    ]
    assert not result.specs("BrokerOverride")


def test_in_controller_mode_ids_and_roles_are_the_controllers(tmp_path):
    broker = "brokerName=a\nbrokerId=-1\nbrokerRole=SLAVE\nenableControllerMode=true\ncontrollerAddr=c:9878"
    result = of_texts("rocketmq", tmp_path, broker, broker, "controllerDLegerSelfId=n0")

    assert result.config == {"enableControllerMode": True}
    assert result.fate("brokerId") == "derived: the controller decides it"


def test_a_file_that_the_broker_rewrote_with_all_its_keys_gives_only_those_that_were_set():
    heads = (key for key in java_catalog("5.5") if not key.head and "." not in key.name)
    everything = {key.name: key.default for key in heads if key.default is not None}
    result = of_text("rocketmq", properties.render({**everything, "fileReservedTime": 5}))

    assert result.config == {"brokerClusterName": "DefaultCluster", "fileReservedTime": 5}
    assert result.report["secret"] is None


def test_dledger_is_rejected():
    result = of_text("rocketmq-rust", "fileReservedTime=1\nenableDLegerCommitLog=true\ndLegerGroup=g")

    assert result.config == {"fileReservedTime": 1}
    assert "DLedger is not supported" in result.fate("dLegerGroup")


def test_a_masters_and_a_slaves_own_addresses_become_each_pods_name(tmp_path):
    texts = (
        f"brokerName=a\nbrokerId={id}\nbrokerRole={role}\nbrokerIP1=10.0.0.{5 + id}"
        for id, role in enumerate(("ASYNC_MASTER", "SLAVE"))
    )
    result = of_texts("rocketmq", tmp_path, *texts)

    assert result.config["brokerIP1"] == "$(POD_FQDN)"
    assert not result.specs("BrokerOverride")


def test_a_masters_file_alone_is_read_as_it_was_meant():
    text = "brokerName=a\nbrokerRole=SYNC_MASTER\nputMsgIndexHightWater=600000\nnamesrvAddr=a:9876, b:9876"
    result = of_text("rocketmq-rust", text)

    assert "namesrvAddr" not in result.config
    assert result.fate("putMsgIndexHightWater") == "derived: is the operator's default"
    assert "is not set for rocketmq-rust-1, rocketmq-rust-2" in result.fate("brokerRole")
