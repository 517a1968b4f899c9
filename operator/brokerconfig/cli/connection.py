"""The cluster that kubectl would talk to. Only commands that need one import this."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.config import ConfigException
from kubernetes.aio.config.kube_config import KubeConfigLoader, KubeConfigMerger

from brokerconfig.api.parsing import did_you_mean
from brokerconfig.cli.options import give_up
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.login import KubeLogin
from brokerconfig.kube.resources import BROKER_CLUSTERS, Json, Resource

T = TypeVar("T")

_RENEW_SECONDS = 30
_WITHOUT_CLUSTER_RIGHTS = (
    "Ask the cluster's owners for that right. Without it, `kubectl get queuepolicies,brokerusers` shows "
    "where your own namespace's objects stand."
)
_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True, slots=True)
class KubeConnection:
    client: KubeClient
    namespace: str

    async def cluster(self, name: str) -> Json:
        return await self.named(BROKER_CLUSTERS, name)

    async def named(self, resource: Resource, name: str) -> Json:
        body = await self.client.get(resource, self.namespace, name)
        return body or give_up(await self._why_not_found(resource, name))

    async def _why_not_found(self, resource: Resource, name: str) -> str:
        if not await self.client.serves(resource):
            verb = "install" if resource == BROKER_CLUSTERS else "install or upgrade"
            return f"this cluster does not know the kind {resource.kind}; {verb} the operator's chart"
        others = []
        with contextlib.suppress(KubeError):
            bodies = await self.client.list(resource, self.namespace)
            others = [body["metadata"]["name"] for body in bodies]
        fix = did_you_mean(name, others) if others else "name another with -n"
        with contextlib.suppress(KubeError):
            everywhere = [body["metadata"] for body in await self.client.list(resource, None)]
            if places := [found["namespace"] for found in everywhere if found["name"] == name]:
                fix = f"did you mean -n {' or -n '.join(places[:3])}?"
        return f"there is no {resource.kind} {name} in the namespace {self.namespace}; {fix}"


def with_cluster(
    kubeconfig: Path | None,
    context: str | None,
    namespace: str | None,
    work: Callable[[KubeConnection], Awaitable[T]],
    otherwise: str = "",
) -> T:
    """A failed call to Kubernetes ends the command. `otherwise` tells how to do without a cluster."""

    async def connected() -> T:
        login, its_namespace = await _log_in(kubeconfig, context)
        async with contextlib.aclosing(KubeClient(login)) as client:
            return await work(KubeConnection(client, namespace or its_namespace))

    # The library warns of each file in $KUBECONFIG that is not there, which kubectl allows.
    logging.getLogger("kubernetes").setLevel(logging.ERROR)
    try:
        return asyncio.run(connected())
    except KubeError as error:
        if error.status == 403 and f"{BROKER_CLUSTERS.plural}.{BROKER_CLUSTERS.group}" in str(error):
            give_up(f"{error}\n{_WITHOUT_CLUSTER_RIGHTS}")
        give_up(f"{error}; {otherwise}" if otherwise and error.status is None else str(error))


async def _log_in(kubeconfig: Path | None, context: str | None) -> tuple[KubeLogin, str]:
    named = (
        [str(kubeconfig)]
        if kubeconfig
        else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    )
    files = _with_content(named)
    if not files and not kubeconfig and not context and "KUBERNETES_SERVICE_HOST" in os.environ:
        return await KubeLogin.load(None), _own_namespace()
    if not files:
        raise KubeError(f"there is no kubeconfig in {', '.join(named)}; pass --kubeconfig, or set KUBECONFIG")
    configuration = Configuration()
    try:
        loader = _loader(files, context)
        await loader.load_and_set(configuration)
        configuration.refresh_api_key_hook = _renewing(loader)
        # After a 401, a Login reads its file's current context again, which may be another cluster's.
        login = KubeLogin(configuration, Path(os.devnull))
    except KubeError:
        raise
    except ConfigException as error:
        raise KubeError(f"cannot use {', '.join(files)}: {error}") from None
    except Exception as error:
        # A parser's message quotes the file, credentials included.
        raise KubeError(f"cannot read {', '.join(files)} as a kubeconfig: {type(error).__name__}") from None
    return login, loader.current_context["context"].get("namespace") or "default"


def _renewing(loader: Any) -> Callable[[Any], Awaitable[None]]:
    """A watch may outlast the token of a credential plugin."""
    loaded = time.monotonic()

    async def renew(configuration: Any) -> None:
        nonlocal loaded
        if time.monotonic() - loaded > _RENEW_SECONDS:
            loaded = time.monotonic()
            await loader.load_and_set(configuration)

    return renew


def _with_content(names: list[str]) -> list[str]:
    paths = (Path(name).expanduser() for name in names if name)
    return [str(path) for path in paths if path.is_fifo() or (path.is_file() and path.stat().st_size)]


def _own_namespace() -> str:
    return _POD_NAMESPACE.read_text().strip() if _POD_NAMESPACE.exists() else "default"


def _loader(files: list[str], context: str | None) -> Any:
    merged = KubeConfigMerger(os.pathsep.join(files))
    # For kubectl the first file to name a current context wins; for the library, the last.
    current = (config.get("current-context") for config in merged.config_files.values())
    context = context or next(filter(None, current), None)
    known = [entry["name"] for entry in merged.config.value["contexts"]]
    if context not in known:
        fix = did_you_mean(context or "", known) if known else "add one"
        lacking = f"context {context}" if context else "current context, so pass --context"
        raise KubeError(f"the kubeconfig has no {lacking}; {fix}")
    return KubeConfigLoader(config_dict=merged.config, config_base_path=None, active_context=context)
