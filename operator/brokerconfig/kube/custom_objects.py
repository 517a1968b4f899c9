"""Lists another operator's objects. They are not watched, so an absent CRD costs nothing."""

from collections.abc import AsyncGenerator

from brokerconfig.engines.other_operators import Selection
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError, NotFound
from brokerconfig.kube.resources import Json, Resource


async def pages_of(client: KubeClient, selection: Selection) -> AsyncGenerator[list[Json], None]:
    """From the first version that is served. Raises NotFound if none is."""
    group, versions, plural, kind = selection.kind
    for version in versions:
        resource = Resource(group, version, plural, kind)
        try:
            async for page in client.pages(resource, selection.namespace, selection.label_selector):
                yield page["items"]
        except NotFound:
            if version == versions[-1]:
                raise
        except ValueError as error:
            raise KubeError(str(error), 400) from None  # no namespace can have that name
        else:
            return


def is_lasting(error: KubeError) -> bool:
    """RBAC forbids the list, or there is no such kind or namespace."""
    return error.status in (400, 403, 404)
