"""FluxMQ's side of `Importer`."""

from collections.abc import Sequence

from brokerconfig.engines.fluxmq.importing import guards, own_files
from brokerconfig.engines.importing import Found, Importer, ImportSource, RunningPod


class FluxImporter(Importer):
    keep_closed = staticmethod(guards.keep_closed)

    def read_files(self, sources: Sequence[ImportSource], version: str, name: str, /) -> Found:
        return own_files.read(sources, version)

    async def read_running(self, pods: Sequence[RunningPod], version: str, /) -> Found:
        # Imported here: files never need an HTTP client.
        from brokerconfig.engines.fluxmq.importing import running

        return await running.read(pods, version)


IMPORTERS: dict[str, Importer] = {"fluxmq": FluxImporter()}
