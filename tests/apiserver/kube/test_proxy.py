"""Calls take the proxy that kubectl takes."""

import asyncio
import contextlib
import json
import os
import secrets
from base64 import b64encode
from urllib.parse import urlsplit

import pytest

from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import PODS
from brokerconfig.kube.streams import PodStreams
from devtools.commands import run
from devtools.toolchain import kubernetes_bin

# It leads to the server on 127.0.0.1, but is no loopback address, which would never be proxied.
HOST = "0.0.0.0"
# It is in the server's certificate, and only the proxy knows where it leads.
NAME = "kubernetes.default.svc"
SOCKS = {"HTTPS_PROXY": "socks5://{proxy}", "server": f"https://{NAME}:{{port}}"}
LOGIN = "ops:p%40ss"


class Proxy:
    """Tunnels to the test's API server alone, for a client that has the password."""

    def __init__(self, port):
        self.port, self.tunnels, self.address = port, 0, ""

    async def serve(self, reader, writer):
        with contextlib.closing(writer):
            greet = self._greet_socks if await reader.readexactly(1) == b"\5" else self._greet_http
            if await greet(reader, writer):
                self.tunnels += 1
                from_server, to_server = await asyncio.open_connection("127.0.0.1", self.port)
                await asyncio.gather(copy(reader, to_server), copy(from_server, writer))

    async def _greet_http(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        assert head.startswith(f"ONNECT {HOST}:{self.port} ".encode())
        assert b"Bearer" not in head
        admitted = b"Basic " + b64encode(b"ops:p@ss") in head
        writer.write(
            b"HTTP/1.1 200 OK\r\n\r\n" if admitted else b"HTTP/1.1 407 Who?\r\nContent-Length: 0\r\n\r\n"
        )
        return admitted

    async def _greet_socks(self, reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        await counted()  # the ways to log in
        writer.write(b"\5\2")
        await reader.readexactly(1)
        admitted = (await counted(), await counted()) == (b"ops", b"p@ss")
        writer.write(b"\1\0" if admitted else b"\1\1")
        if admitted:
            assert await reader.readexactly(4) == b"\5\1\0\3"
            assert (await counted(), int.from_bytes(await reader.readexactly(2))) == (
                NAME.encode(),
                self.port,
            )
            writer.write(b"\5\0\0\1" + bytes(6))
        return admitted


async def copy(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)


@pytest.fixture
async def proxy(api_server):
    proxy = Proxy(urlsplit(api_server.url).port)
    with contextlib.closing(await asyncio.start_server(proxy.serve, "127.0.0.1", 0)) as server:
        proxy.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield proxy


@pytest.fixture
def configure(api_server, proxy, tmp_path, monkeypatch):
    """Sets the variables and the cluster's fields, and returns the kubeconfig."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    def configure(settings):
        kubeconfig = json.loads(api_server.kubeconfig.read_text())
        cluster = kubeconfig["clusters"][0]["cluster"]
        cluster |= {"server": f"https://{HOST}:{proxy.port}", "tls-server-name": NAME}
        for name, template in settings.items():
            value = template.format(proxy=f"{LOGIN}@{proxy.address}", port=proxy.port)
            if name in ("server", "proxy-url"):
                cluster[name] = value
            else:
                monkeypatch.setenv(name, value)
        (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
        return tmp_path / "kubeconfig"

    return configure


@pytest.mark.parametrize(
    ("settings", "proxied"),
    [
        ({"HTTPS_PROXY": "http://{proxy}"}, True),
        ({"https_proxy": "{proxy}"}, True),
        ({"HTTPS_PROXY": "http://{proxy}", "https_proxy": "http://wrong:{proxy}"}, True),
        (SOCKS, True),
        ({"HTTP_PROXY": "http://{proxy}", "ALL_PROXY": "http://{proxy}"}, False),
        ({"HTTPS_PROXY": "{proxy}", "NO_PROXY": "*"}, False),
        ({"HTTPS_PROXY": "{proxy}", "no_proxy": "example.com, 0.0.0.0/8"}, False),
        ({"HTTPS_PROXY": "{proxy}", "NO_PROXY": "0.0.0.0:{port}"}, False),
        ({"HTTPS_PROXY": "{proxy}", "NO_PROXY": "0.0.0.0:1,.0.0,10.0.0.0/8", "no_proxy": "*"}, True),
        ({"HTTPS_PROXY": "{proxy}", "server": "https://127.0.0.1:{port}"}, False),
        ({"proxy-url": "http://{proxy}", "HTTPS_PROXY": "http://wrong:{proxy}", "NO_PROXY": "*"}, True),
    ],
)
async def test_we_and_kubectl_take_the_same_way(configure, proxy, settings, proxied):
    kubeconfig = configure(settings)
    await asyncio.to_thread(
        run, kubernetes_bin() / "kubectl", "--kubeconfig", kubeconfig, "get", "--raw=/api"
    )
    by_kubectl = proxy.tunnels
    async with KubeClient.connect(kubeconfig) as client:
        assert await client.list(PODS, "empty") == []

    assert (by_kubectl > 0, proxy.tunnels > by_kubectl) == (proxied, proxied)


@pytest.mark.parametrize("settings", [{"HTTPS_PROXY": "{proxy}"}, SOCKS])
async def test_exec_and_port_forward_go_through_it(configure, proxy, settings):
    pod = f"absent-{secrets.token_hex(3)}"
    kubeconfig = configure(settings)
    async with KubeClient.connect(kubeconfig) as client:
        assert await PodStreams(client, "default").run(pod, "broker", "true") is None
    assert proxy.tunnels == 1

    async with KubeClient.connect(kubeconfig) as client:
        async with contextlib.aclosing(PodStreams(client, "default")) as streams:
            reader, writer = await asyncio.open_connection(*streams.forward(pod, 9092))
            with contextlib.closing(writer):
                await reader.read()
        assert streams.refusal == f"Kubernetes answers 404 to forwarding a port of {pod}"
    assert proxy.tunnels == 2


@pytest.mark.parametrize("setting", ["HTTPS_PROXY", "proxy-url"])
async def test_a_refusal_names_the_proxy_and_not_its_password(configure, proxy, setting):
    async with KubeClient.connect(configure({setting: f"http://ops:hunter2@{proxy.address}"})) as client:
        with pytest.raises(KubeError, match=f"407.*{proxy.address}") as refusal:
            await client.list(PODS, "empty")

    assert "hunter2" not in str(refusal.value)


async def test_a_socks_proxy_that_refuses_is_a_failed_call(configure, proxy):
    kubeconfig = configure(SOCKS | {"HTTPS_PROXY": f"socks5://ops:hunter2@{proxy.address}"})
    async with KubeClient.connect(kubeconfig) as client:
        with pytest.raises(KubeError, match=r"through the SOCKS proxy: .*authentication"):
            await client.list(PODS, "empty")
