import json
from base64 import b64decode
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from kubernetes.aio.config import incluster_config

from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import PODS
from devtools.apiserver import ApiServer


async def test_a_pod_logs_in_with_its_mounted_token_and_follows_a_rotation(
    api_server: ApiServer, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    kubeconfig = json.loads(api_server.kubeconfig.read_text())
    token, authority = tmp_path / "token", tmp_path / "ca.crt"
    token.write_text("expired")
    authority.write_bytes(b64decode(kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"]))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(authority))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(urlsplit(api_server.url).port))

    async with KubeClient.connect(None) as client:
        with pytest.raises(KubeError, match="Unauthorized"):
            await client.list(PODS, "empty")
        token.write_text(kubeconfig["users"][0]["user"]["token"])
        assert await client.list(PODS, "empty") == []
