"""Whether a BrokerUser has really gone. It has no finalizer, so its absence is what revokes its access."""

from collections.abc import Collection

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.kube.cache import Cache
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import BROKER_USERS
from brokerconfig.resources.controller.sharing import each


async def doubts(client: KubeClient, cache: Cache, ids: Collection[str]) -> dict[str, Problem]:
    """Asks the API server about each id that the cache lacks. Returns why some may still exist."""
    found = {}

    async def ask(id: str) -> None:
        namespace, _, name = id.partition("/")
        try:
            if await client.get(BROKER_USERS, namespace, name) is not None:
                found[id] = Problem(Reason.APPLYING, f"BrokerUser {id} has just been created")
        except KubeError as error:
            found[id] = Problem(Reason.APPLYING, f"BrokerUser {id} cannot be read: {error}")
            if error.status == 403:
                message = (
                    f"BrokerUser {id} keeps its access, since the operator may not read it; add {namespace} "
                    "to watchNamespaces in the operator's chart"
                )
                found[id] = Problem(Reason.NOT_PERMITTED, message)

    await each((id for id in ids if cache.users.get(id) is None), ask)
    return found
