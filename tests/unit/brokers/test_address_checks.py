import asyncio

import pytest

from brokerconfig.brokers.observe import reachability
from brokerconfig.engines.advertised import Address
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.targets import Target

OWN, OTHER = (
    Target(
        Node(f"k-{index}", "shop", "main", index, index, ("broker",), f"k-{index}.k.shop.svc"), host, None, ()
    )
    for index, host in enumerate(("127.0.0.1", "192.0.2.1"))
)


async def verdict(host, port):
    address = Address("advertised.listeners", host, port, "", listener="APPS", bound_by=None)
    unreached = await reachability._check_addresses([address], OWN, [OWN, OTHER])
    return unreached and unreached.message.partition(", ")[2]


async def test_a_port_of_its_own_pod_that_the_broker_does_not_bind_needs_a_sidecar():
    sidecar = await asyncio.start_server(lambda _, writer: writer.close(), OWN.host, 0)
    port = sidecar.sockets[0].getsockname()[1]
    assert await verdict("k-0.k.shop.svc.cluster.local", port) is None

    sidecar.close()
    await sidecar.wait_closed()
    assert await verdict("k-0.k", port) == "where nothing listens"


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("k-0-own.shop.svc", None),
        ("k-0-typo.shop.svc", "a name that does not exist"),
        ("k.shop.svc", "which leads to the pod k-1"),
        ("k-0.k.shop.svc.example.com", None),
        ("k-0.elsewhere.svc", None),
    ],
)
async def test_no_other_host_is_dialled_and_only_names_of_the_namespace_are_looked_up(
    monkeypatch, host, expected
):
    records = {
        OWN.node.fqdn: {OWN.host},
        "k-0-own.shop.svc": {"192.0.2.9"},
        "k.shop.svc": {OWN.host, OTHER.host},
    }

    async def look_up(name):
        assert name.endswith(".shop.svc")
        return records.get(name, set())

    monkeypatch.setattr(reachability, "_look_up", look_up)
    monkeypatch.setattr(asyncio, "open_connection", lambda *_: pytest.fail("it was dialled"))

    assert await verdict(host, 9094) == expected
