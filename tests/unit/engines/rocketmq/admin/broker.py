"""A broker's commit log behind the requests that read it, answered in the forms that Java 5.5 uses."""

import json
import struct
import time
from collections import Counter

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.rocketmq.admin.frames import Reply, RequestCode, ResultCode
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.targets import Target

FILE_SIZE, PER_FILE = 1000, 10
_RECORD_SIZE = FILE_SIZE // PER_FILE


class Broker(RocketMQConnection):
    def __init__(self, name="a-0", **values):
        super().__init__(Endpoint(f"address-of-{name}", 10911))
        self.name = name
        self.values = {"brokerName": name[0], "mappedFileSizeCommitLog": FILE_SIZE, **values}
        self.log, self.deleted, self.disk_use, self.pending_timers = [], 0, 0.2, 0
        self.committed, self.online, self.attributes, self.refused = {}, {}, {}, {}
        self.calls = Counter()

    @property
    def peer(self):
        group, ordinal = self.name[0], int(self.name[-1])
        node = Node(
            self.name, "shop", group, ordinal, ordinal, ("broker",), f"{self.name}.{group}.shop.svc", group
        )
        return RocketMQPeer(
            Target(node, self.endpoint.host, None, ()), self, self.values, is_master=not ordinal
        )

    def store(self, topic, count, hours_ago, queues=1):
        """Each a millisecond after the one before."""
        first = int(time.time() * 1000 - hours_ago * 3_600_000)
        for index in range(count):
            queue = index % queues
            offset = sum(entry[:2] == (topic, queue) for entry in self.log)
            self.log.append((topic, queue, offset, first + len(self.log)))
        return self

    async def call(self, request, body=b"", /, **fields):
        self.calls[request] += 1
        if request in self.refused:
            return Reply(self.refused[request], remark="not now")
        answer = getattr(self, f"_{RequestCode(request).name.lower()}")(**fields)
        return answer if isinstance(answer, Reply) else Reply(0, body=json.dumps(answer).encode())

    def _broker_config(self):
        return Reply(0)

    def _send(self, b, **fields):
        return Reply(0 if b == self.values["brokerName"] else ResultCode.NO_SUCH_TOPIC)

    def _runtime_info(self):
        table = {
            "commitLogMinOffset": self.deleted * _RECORD_SIZE if self.log else -1,
            "commitLogMaxOffset": len(self.log) * _RECORD_SIZE,
            "commitLogDiskRatio": self.disk_use,
            "consumeQueueDiskRatio": self.disk_use,
            "timerCongestNum": self.pending_timers,
        }
        return {"table": {name: str(value) for name, value in table.items()}}

    def _message(self, offset):
        index, within = divmod(offset, _RECORD_SIZE)
        if within or not self.deleted <= index < len(self.log):
            return Reply(1, remark="can not find message by the offset")
        topic, queue, queue_offset, stored_at = self.log[index]
        fields = struct.pack(">I4xI4xQQ4x8x8xQ8x12xI", 0xDAA320A7, queue, queue_offset, offset, stored_at, 4)
        record = fields + b"body" + bytes([len(topic)]) + topic.encode() + bytes(2)
        return Reply(0, body=(4 + len(record)).to_bytes(4) + record)

    def _all_topics(self, **paging):
        shape = {"readQueueNums": 4, "writeQueueNums": 4, "perm": 6}
        topics = {topic: {**shape, "attributes": self.attributes.get(topic)} for topic, *_ in self.log}
        return {"topicConfigTable": topics}

    def _queue(self, topic, queue):
        """The offset of its oldest message, and the time of each from there."""
        gone = sum(entry[:2] == (topic, queue) for entry in self.log[: self.deleted])
        return gone, [entry[3] for entry in self.log[self.deleted :] if entry[:2] == (topic, queue)]

    def _topic_offsets(self, topic):
        if all(entry[0] != topic for entry in self.log):
            return Reply(ResultCode.NO_SUCH_TOPIC)
        entries = []
        for queue in range(4):
            first, times = self._queue(topic, queue)
            offsets = {
                "minOffset": first,
                "maxOffset": first + len(times),
                "lastUpdateTimestamp": max(times, default=0),
            }
            entries.append(f"{json.dumps({'queueId': queue, 'topic': topic})}:{json.dumps(offsets)}")
        return Reply(0, body=f'{{"offsetTable":{{{",".join(entries)}}}}}'.encode())

    def _offset_by_time(self, **fields):
        first, times = self._queue(fields["topic"], fields["queueId"])
        return Reply(0, fields={"offset": str(first + sum(at < fields["timestamp"] for at in times))})

    def _consumer_offsets(self):
        table = ",".join(f'"{name}":{offsets}' for name, offsets in self.committed.items())
        return Reply(0, body=f'{{"offsetTable":{{{table}}}}}'.encode())

    def _delay_offsets(self):
        return Reply(0, body=b'{"offsetTable":{1:4}}')

    def _topic_groups(self, topic):
        known = [name.partition("@")[2] for name in self.committed if name.startswith(f"{topic}@")]
        return {"groupList": [*known, *(group for group, reads in self.online.items() if reads == topic)]}

    def _consumer_connections(self, **fields):
        return Reply(0 if fields["consumerGroup"] in self.online else ResultCode.CONSUMER_OFFLINE)
