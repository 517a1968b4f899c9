"""RocketMQ's side of `Importer`."""

from collections.abc import Sequence

from brokerconfig.engines.importing import Found, Importer, ImportSource, RunningPod
from brokerconfig.engines.rocketmq.flavours import JAVA, RUST, Flavour
from brokerconfig.engines.rocketmq.importing import guards, own_files


class RocketMQImporter(Importer):
    keep_closed = staticmethod(guards.keep_closed)

    def __init__(self, flavour: Flavour) -> None:
        self._flavour = flavour

    def read_files(self, sources: Sequence[ImportSource], version: str, name: str, /) -> Found:
        return own_files.read(sources, self._flavour.catalog(version))

    async def read_running(self, pods: Sequence[RunningPod], version: str, /) -> Found:
        # Imported here, since files never need asyncio.
        from brokerconfig.engines.rocketmq.importing import running

        return await running.read(self._flavour, pods, version)


IMPORTERS: dict[str, Importer] = {flavour.name: RocketMQImporter(flavour) for flavour in (JAVA, RUST)}
