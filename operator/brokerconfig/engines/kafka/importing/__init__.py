"""Kafka's side of `Importer`."""

from collections.abc import Sequence

from brokerconfig.engines.entries import move_to_pods
from brokerconfig.engines.importing import CannotImportError, Found, Importer, ImportSource, Place, RunningPod
from brokerconfig.engines.kafka.config.catalogs import broker_catalog
from brokerconfig.engines.kafka.importing import guards, network, server_properties, strimzi
from brokerconfig.engines.kafka.importing.chart_values import chart_values


class KafkaImporter(Importer):
    of_one_role: tuple[str, ...] = ("listeners", "advertised.listeners", "early.start.listeners")
    chart_values = staticmethod(chart_values)
    keep_closed = staticmethod(guards.keep_closed)

    def read_files(self, sources: Sequence[ImportSource], version: str, name: str, /) -> Found:
        files = [source for source in sources if not strimzi.is_manifest(source)]
        found = strimzi.read([source for source in sources if source not in files], name)
        if files and found.brokers:
            message = "cannot go with a Kafka resource, which describes the brokers too; import one of them"
            raise CannotImportError(message, Place(files[0].name))
        if files:
            found.brokers += (server_properties.read(file, broker_catalog(version)) for file in files)
            network.fit_to_pods(found.brokers)
            move_to_pods(found)
        return found

    async def read_running(self, pods: Sequence[RunningPod], version: str, /) -> Found:
        # Imported here: the protocol classes are slow to build, and files never need them.
        from brokerconfig.engines.kafka.importing import running

        return await running.read(pods, version)


IMPORTERS: dict[str, Importer] = {"kafka": KafkaImporter()}
