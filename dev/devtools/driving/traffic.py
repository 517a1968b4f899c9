"""Kafka's own producer with acks=all, and a count of what it was promised against what is there."""

import json
from dataclasses import dataclass

from devtools.driving.tools import CLIENT_CONFIG, Tools
from devtools.waiting import wait_for

_PER_SECOND = 50
_ACKNOWLEDGED = "producer_send_success"
_FAILED = "producer_send_error"


@dataclass(frozen=True)
class Tally:
    acknowledged: int
    failed: int
    lost: int


@dataclass(frozen=True)
class Traffic:
    tools: Tools
    topic: str

    def start(self) -> None:
        # The tool turns retries off, which no real producer does.
        self.tools.shell(
            f"(cat {CLIENT_CONFIG}; echo; echo retries=2147483647) > {self._file('properties')}\n"
            f"/opt/kafka/bin/kafka-verifiable-producer.sh --bootstrap-server {self.tools.bootstrap} "
            f"--topic {self.topic} --acks -1 --throughput {_PER_SECOND} --command-config "
            f"{self._file('properties')} "
            f"> {self._file('out')} 2> {self._file('err')} < /dev/null &\n"
            f"echo $! > {self._file('pid')}"
        )
        self.await_progress()

    def await_progress(self) -> None:
        before = self._count()
        wait_for("the producer to get acknowledgements", lambda: self._count() > before, interval=0.5)

    def tally(self) -> Tally:
        """The producer may go on: all that it had been promised by now must be readable by now."""
        lines = self.tools.shell(f"cat {self._file('out')}").stdout.split("\n")[:-1]
        events = [json.loads(line) for line in lines if line.startswith("{")]
        acknowledged = {event["value"] for event in events if event["name"] == _ACKNOWLEDGED}
        offsets = self.tools.run("kafka-get-offsets", f"--topic={self.topic}").split()
        stored: set[str] = set()
        for _, partition, end in (line.rsplit(":", 2) for line in offsets):
            if int(end):
                place = (f"--topic={self.topic}", f"--partition={partition}", "--offset=earliest")
                limits = (
                    f"--max-messages={end}",
                    "--timeout-ms=60000",
                    "--command-property=enable.auto.commit=false",
                )
                stored.update(self.tools.run("kafka-console-consumer", *place, *limits).split())
        failed = sum(event["name"] == _FAILED for event in events)
        return Tally(len(acknowledged), failed, lost=len(acknowledged - stored))

    def stop(self) -> None:
        self.tools.shell(f"kill $(cat {self._file('pid')})")

    def _count(self) -> int:
        return int(self.tools.shell(f"grep -c {_ACKNOWLEDGED} {self._file('out')}", check=False).stdout or 0)

    def _file(self, suffix: str) -> str:
        return f"/tmp/{self.topic}.{suffix}"
