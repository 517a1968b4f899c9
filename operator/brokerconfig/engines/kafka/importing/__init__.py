"""Kafka's side of `Importer`."""

from collections.abc import Sequence

from brokerconfig.engines.importing import CannotImportError, Found, Importer, Place, RunningPod, Source
from brokerconfig.engines.kafka.config.catalogs import broker_catalog
from brokerconfig.engines.kafka.importing import server_properties, strimzi


class KafkaImporter(Importer):
    of_one_role: tuple[str, ...] = ("listeners", "advertised.listeners", "early.start.listeners")

    def read_files(self, sources: Sequence[Source], version: str, name: str, /) -> Found:
        files = [one for one in sources if not strimzi.is_manifest(one)]
        found = strimzi.read([one for one in sources if one not in files], name)
        if files and found.brokers:
            message = "cannot go with a Kafka resource, which describes the brokers too; import one of them"
            raise CannotImportError(message, Place(files[0].name))
        found.brokers += (server_properties.read(one, broker_catalog(version)) for one in files)
        return found

    async def read_running(self, pods: Sequence[RunningPod], version: str, /) -> Found:
        # Imported here: the protocol classes are slow to build, and files never need them.
        from brokerconfig.engines.kafka.importing import running

        return await running.read(pods, version)


IMPORTERS: dict[str, Importer] = {"kafka": KafkaImporter()}
