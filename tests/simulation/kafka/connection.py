"""Stands in for a `KafkaConnection` to a broker, so that the real code reads layouts and moves replicas."""

import functools
from types import SimpleNamespace

from brokerconfig.engines.kafka.admin.describing import TOPIC_RESOURCE, ConfigSource
from brokerconfig.engines.observations import UnreachableError
from tests.simulation.kafka.features import CORDONS, covers
from tests.simulation.kafka.replication import CORDON

_UNKNOWN_TOPIC, _INVALID_CONFIG, _NOT_REGISTERED = 3, 40, 102
_DELETE = 1


def _reply(error_code=0, **fields):
    return SimpleNamespace(error_code=error_code, error_message=None, **fields)


class Connection:
    def __init__(self, link, kafka, referee, process):
        self._link, self._kafka, self._process = link, kafka, process
        self._replication, self._referee = kafka.replication, referee.moves

    async def serves(self, request):
        return True

    async def poll(self, subject, digest, request, /, trim=None, **fields):
        return digest(await self.call(request, **fields))

    async def call(self, request, /, patience=None, timeout_ms=None, **fields):
        description, answer, needs_controller = {
            "Metadata": (None, self._metadata, False),
            "DescribeCluster": (None, self._describe_cluster, False),
            "DescribeConfigs": (None, self._describe_configs, False),
            "DescribeLogDirs": (None, self._describe_log_dirs, False),
            "ListPartitionReassignments": (None, self._list_reassignments, True),
            "IncrementalAlterConfigs": ("set temporary keys", self._alter_configs, True),
            "AlterPartitionReassignments": ("reassign", self._alter_reassignments, True),
            "ElectLeaders": ("elect", self._elect, True),
            "UnregisterBroker": ("unregister", self._unregister, True),
        }[request.__name__.removesuffix("Request")]
        self._require(False)

        def send(*sent_by):
            self._require(needs_controller)
            return answer(*sent_by, **fields)

        if description:
            return await self._link.write(description, send, UnreachableError)
        return await self._link.read(send, UnreachableError)

    def _require(self, needs_controller):
        kafka, process = self._kafka, self._process
        if not kafka.answers(process):
            raise UnreachableError("connection refused")
        if needs_controller and (kafka.leader is None or not kafka.is_connected(process)):
            raise UnreachableError("the controller does not answer")

    # The broker answers these from what it has heard.

    def _metadata(self, topics, allow_auto_topic_creation):
        assert not allow_auto_topic_creation
        heard = self._kafka.topics_heard_by(self._process)

        def describe(name):
            if name not in heard:
                return _reply(_UNKNOWN_TOPIC, name=name, partitions=[])
            one, _ = heard[name]
            partition = _reply(
                partition_index=0,
                leader_id=one.leader,
                replica_nodes=one.replicas,
                isr_nodes=one.in_sync,
                offline_replicas=set(one.replicas) - self._kafka.unfenced,
            )
            return _reply(name=name, partitions=[partition])

        return _reply(topics=list(map(describe, heard if topics is None else (one.name for one in topics))))

    def _describe_cluster(self, include_fenced_brokers, **_):
        brokers = [
            _reply(broker_id=id, rack=rack, is_fenced=id not in self._kafka.unfenced)
            for id, rack in self._replication.racks.items()
        ]
        return _reply(brokers=[one for one in brokers if include_fenced_brokers or not one.is_fenced])

    def _describe_configs(self, resources, include_synonyms):
        heard = self._kafka.topics_heard_by(self._process)

        def describe(kind, name, asked):
            if kind != TOPIC_RESOURCE:
                assert name == str(self._process.id), "a broker describes only itself"
                source, own = ConfigSource.OWN, self._process.own
            elif name in heard:
                source, own = ConfigSource.TOPIC, heard[name][1]
            else:
                return _reply(_UNKNOWN_TOPIC, resource_name=name)
            found = [key for key in own if asked is None or key in asked]
            configs = [_reply(name=key, value=own[key], config_source=source) for key in found]
            return _reply(resource_name=name, configs=configs)

        return _reply(results=[describe(*resource) for resource in resources])

    def _describe_log_dirs(self, topics):
        assert topics is None
        logs, total = self._replication.logs_of(self._process.id), self._replication.disks[self._process.id]
        directory = _reply(
            is_cordoned=CORDON in self._process.own,
            total_bytes=total,
            usable_bytes=max(0, total - sum(logs.values())),
            topics=[
                _reply(
                    name=name, partitions=[_reply(partition_index=0, partition_size=size, is_future_key=0)]
                )
                for name, size in logs.items()
            ],
        )
        return _reply(results=[directory])

    # The controller answers these.

    def _list_reassignments(self, topics):
        def describe(name, move):
            changing = {"adding_replicas": move.adding, "removing_replicas": move.removing}
            partition = _reply(partition_index=0, replicas=self._kafka.topics[name], **changing)
            return _reply(name=name, partitions=[partition])

        return _reply(topics=[describe(*item) for item in self._replication.moves.items()])

    def _alter_configs(self, sent_by, resources, validate_only):
        def alter(kind, name, operations):
            changes = {key: None if operation == _DELETE else value for key, operation, value in operations}
            if kind == TOPIC_RESOURCE:
                self._referee.on_keys(sent_by, name, changes)
                self._replication.configure(name, changes)
                return 0
            may_cordon = name == str(self._process.id) and covers(self._kafka.features.finalized, CORDONS)
            if changes.get(CORDON) and not may_cordon:
                return _INVALID_CONFIG
            self._referee.on_keys(sent_by, int(name), changes)
            self._kafka.commit(int(name), changes)
            return 0

        assert not validate_only
        return _reply(responses=[_reply(alter(*one), resource_name=one[1]) for one in resources])

    def _alter_reassignments(self, sent_by, topics):
        def alter(name, index, target):
            self._referee.on_reassignment(sent_by, name, target)
            reassign = functools.partial(self._replication.reassign, target=target, is_ours=True)
            return _reply(
                (self._replication.cancel if target is None else reassign)(name), partition_index=index
            )

        return _reply(
            responses=[
                _reply(name=name, partitions=[alter(name, *one) for one in own]) for name, own in topics
            ]
        )

    def _elect(self, sent_by, election_type, topic_partitions):
        assert election_type == 0, "an unclean election loses messages"
        for name, _ in topic_partitions:
            self._replication.elect(name)
        return _reply()

    def _unregister(self, sent_by, broker_id):
        if broker_id not in self._replication.racks:
            return _reply(_NOT_REGISTERED)
        self._referee.on_unregistering(sent_by, broker_id)
        self._replication.unregister(broker_id)
        return _reply()
