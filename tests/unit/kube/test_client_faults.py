import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.login import KubeLogin
from brokerconfig.kube.resources import SECRETS


async def answer(request: web.BaseRequest) -> web.Response:
    if request.headers["Authorization"] != "Bearer good":
        return web.Response(status=401)
    match request.path.rpartition("/")[2]:
        case "slow":
            await asyncio.Event().wait()
        case "dropped":
            assert request.transport
            request.transport.abort()
        case "gateway":
            return web.Response(status=502, text="<html>")
        case "garbled":
            return web.Response(text="<html>")
    return web.json_response({"path": request.raw_path, "body": await request.text()})


@contextlib.asynccontextmanager
async def connected(directory: Path, token: str = "good") -> AsyncIterator[KubeClient]:
    (directory / "token").write_text(token + "\n")
    async with RawTestServer(answer) as server:
        kubeconfig = {
            "clusters": [{"name": "c", "cluster": {"server": str(server.make_url(""))}}],
            "users": [{"name": "u", "user": {"tokenFile": str(directory / "token")}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
        (directory / "kubeconfig").write_text(json.dumps(kubeconfig))
        login = await KubeLogin.load(directory / "kubeconfig")
        async with contextlib.aclosing(KubeClient(login, timeout=1)) as client:
            yield client


@pytest.mark.parametrize(
    ("name", "status"), [("slow", None), ("dropped", None), ("gateway", 502), ("garbled", None)]
)
async def test_every_fault_is_a_kube_error(tmp_path: Path, name: str, status: int | None) -> None:
    async with connected(tmp_path) as client:
        with pytest.raises(KubeError, match=name) as raised:
            await client.get(SECRETS, "ns", name)
    assert raised.value.status == status


async def test_a_write_is_sent_again_with_a_rotated_token(tmp_path: Path) -> None:
    async with connected(tmp_path, token="expired") as client:
        with pytest.raises(KubeError, match="401"):
            await client.patch(SECRETS, "ns", "a", {"x": 1})
        (tmp_path / "token").write_text("good")
        assert (await client.patch(SECRETS, "ns", "a", {"x": 1}))["body"] == '{"x": 1}'


async def test_a_name_stays_one_path_segment(tmp_path: Path) -> None:
    async with connected(tmp_path) as client:
        found = await client.get(SECRETS, "ns", "../b?c")
        assert found and found["path"] == "/api/v1/namespaces/ns/secrets/..%2Fb%3Fc"
        for name in ("", ".."):
            with pytest.raises(ValueError, match="cannot name a Secret"):
                await client.get(SECRETS, "ns", name)


async def test_a_broken_kubeconfig_is_not_quoted(tmp_path: Path) -> None:
    (tmp_path / "kubeconfig").write_text("token: [hunter2")
    with pytest.raises(KubeError) as raised:
        await KubeLogin.load(tmp_path / "kubeconfig")
    assert "hunter2" not in str(raised.value)
