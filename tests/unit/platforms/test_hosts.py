"""The rules alone: the DNS is a table, and nothing is dialled."""

import asyncio
import socket
import threading
from ipaddress import ip_address
from unittest import mock

import pytest

from brokerconfig.engines.observations import NotPermittedError, UnreachableError
from brokerconfig.platforms.external.hosts import HostList, HostRules, NamespaceContents
from brokerconfig.platforms.external.namespaces import NamespaceReader

OWN_SERVICE, OWN_POD, OTHER_SERVICE, FAR = "10.96.0.5", "10.244.0.7", "10.96.0.9", "192.0.2.10"
DNS = {
    "kafka.shop.svc": [OWN_SERVICE],
    "kafka.shop.svc.cluster.local": [OWN_SERVICE],
    "kafka-0.kafka.shop.svc": [OWN_POD],
    "alias.shop.svc": [OTHER_SERVICE],
    "db.alias.shop.svc": [OTHER_SERVICE],
    "kafka.bank.svc": [OTHER_SERVICE],
    "kafka.bank": [OTHER_SERVICE],
    "b1.example.com": [FAR],
    "10.0.example.com": [FAR],
    "mixed.example.com": ["127.0.0.1", FAR],
    "loop.example.com": ["127.0.0.1"],
    "mapped.example.com": ["::ffff:169.254.1.1"],
    "2130706433": ["127.0.0.1"],
}


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    names = []

    def getaddrinfo(name, *_):
        names.append(name)
        if name not in DNS:
            raise socket.gaierror
        return [(0, 0, 0, "", (address, 0)) for address in DNS[name]]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return names


def rules(*entries):
    async def read_namespace():
        return NamespaceContents({"kafka", "alias"}, set(map(ip_address, (OWN_SERVICE, OWN_POD))))

    return HostRules(HostList.parse(entries), "shop", read_namespace)


@pytest.mark.parametrize(
    ("entries", "host", "address"),
    [
        *(
            ((), host, OWN_SERVICE)
            for host in ("kafka", "kafka.shop", "kafka.shop.svc.cluster.local", OWN_SERVICE)
        ),
        *(
            ((), host, OWN_POD)
            for host in ("kafka-0.kafka", "kafka-0.kafka.shop", "KAFKA-0.kafka.shop.svc", OWN_POD)
        ),
        (["*.example.com"], "kafka", OWN_SERVICE),
        (["*.Example.com."], "b1.example.com", FAR),
        (["*.example.com"], "mixed.example.com", FAR),
        (["*.bank.svc"], "kafka.bank.svc", OTHER_SERVICE),
        (["kafka.bank"], "kafka.bank", OTHER_SERVICE),
        (["alias.shop.svc"], "alias", OTHER_SERVICE),
        (["alias.shop"], "alias.shop", OTHER_SERVICE),
        (["192.0.2.0/24"], "b1.example.com", FAR),
        (["192.0.*"], FAR, FAR),
        (["*"], FAR, FAR),
        (["127.0.0.1"], "loop.example.com", "127.0.0.1"),
    ],
)
async def test_what_may_be_dialled(entries, host, address):
    assert await rules(*entries).resolve(host) == [address]


@pytest.mark.parametrize(
    ("entries", "host", "why"),
    [
        ((), "alias", "nor a pod, or a Service with a selector"),
        (["alias"], "alias", "alias.shop.svc is neither in externalHosts"),
        (["db.alias"], "db.alias", "db.alias.shop.svc is neither in externalHosts"),
        ((), "kafka.bank", "neither in externalHosts"),
        ((), OTHER_SERVICE, "neither in externalHosts"),
        (["*.example.com"], FAR, "neither in externalHosts"),
        (["10.0.*"], "10.0.example.com", "neither in externalHosts"),
        (["192.0.2.0/24"], "nowhere.example.com", "neither in externalHosts"),
        (["*.example.com"], "loop.example.com", "leads to 127.0.0.1"),
        (["*.example.com"], "mapped.example.com", "leads to 169.254.1.1"),
        (["*"], "2130706433", "leads to 127.0.0.1"),
        (["*", "0.0.0.0/0"], "169.254.1.1", "which no glob allows"),
        (["*", "::/0"], "::1", "which no glob allows"),
    ],
)
async def test_what_may_not(entries, host, why):
    with pytest.raises(NotPermittedError, match="to externalHosts") as raised:
        await rules(*entries).resolve(host)
    assert why in str(raised.value)


@pytest.mark.parametrize(
    "host", ["b1.example.com", "kafka.bank.svc", "example.com", "b1.example.org.attacker.net"]
)
async def test_a_name_that_cannot_qualify_is_not_even_looked_up(host, looked_up):
    with pytest.raises(NotPermittedError):
        await rules("*.example.org").resolve(host)
    assert looked_up == []


@pytest.mark.parametrize("host", ["missing", "missing.example.com"])
async def test_an_allowed_name_that_does_not_resolve_is_no_refusal(host):
    with pytest.raises(UnreachableError, match=f"the name {host} does not resolve") as raised:
        await rules("*.example.com").resolve(host)
    assert not isinstance(raised.value, NotPermittedError)


@pytest.mark.parametrize("entry", ["kafka.example.com:9092", "https://example.com", "10.0.0.0/40", ""])
def test_an_entry_that_is_no_host_is_refused(entry):
    with pytest.raises(ValueError, match="with no port"):
        HostList.parse([entry])


async def test_lookups_that_hang_delay_no_other(monkeypatch):
    answering, released = socket.getaddrinfo, threading.Event()

    def getaddrinfo(name, *rest):
        if name.startswith("dead"):
            released.wait()
        return answering(name, *rest)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    allowed = rules("*.example.com")
    hanging = asyncio.gather(
        *(allowed.resolve(f"dead{id}.example.com") for id in range(50)), return_exceptions=True
    )
    try:
        assert await asyncio.create_task(allowed.resolve("b1.example.com")) == [FAR]
    finally:
        released.set()
        await hanging


async def test_the_connections_of_a_pass_share_one_reading_of_their_namespace():
    pod = {"spec": {}, "status": {"phase": "Running", "podIPs": [{"ip": OWN_POD}]}}
    on_host = {"spec": {"hostNetwork": True}, "status": {"phase": "Running", "podIPs": [{"ip": FAR}]}}
    ended = {"spec": {}, "status": {"phase": "Succeeded", "podIPs": [{"ip": FAR}]}}
    selecting = {"metadata": {"name": "a"}, "spec": {"selector": {"a": "b"}, "clusterIPs": [OWN_SERVICE]}}
    manual = {"metadata": {"name": "b"}, "spec": {"clusterIPs": [OTHER_SERVICE]}}
    client = mock.Mock(list=mock.AsyncMock(side_effect=[[pod, on_host, ended], [selecting, manual]]))
    reader = NamespaceReader(client)

    first, second = await asyncio.gather(reader.read("shop"), reader.read("shop"))

    assert first.addresses == second.addresses == {ip_address(OWN_POD), ip_address(OWN_SERVICE)}
