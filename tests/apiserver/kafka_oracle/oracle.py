"""Kafka's own parser, in a JVM that lives for all the tests of one version."""

import base64
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from devtools.catalogs.kafka import RELEASES, java_command

ENVIRONMENT = {"ORACLE_PASSWORD": "s3cret"}


@dataclass(frozen=True)
class Answer:
    refusal: str | None = None
    file: dict[str, str] = field(default_factory=dict)
    values: dict[str, str | None] = field(default_factory=dict)
    topic_defaults: dict[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Oracle:
    version: str
    jvm: subprocess.Popen[bytes]

    def ask(self, kind: str, file: str) -> Answer:
        assert self.jvm.stdin and self.jvm.stdout
        question = {"kind": kind, "file": base64.b64encode(file.encode("latin-1")).decode()}
        self.jvm.stdin.write(json.dumps(question).encode() + b"\n")
        self.jvm.stdin.flush()
        line = self.jvm.stdout.readline()
        assert line, "the JVM has ended; its stderr says why"
        return Answer(**json.loads(line))


@contextmanager
def running_oracle(version: str) -> Iterator[Oracle]:
    command = java_command(RELEASES[version], Path(__file__).with_name("Oracle.java"))
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env={**os.environ, **ENVIRONMENT}) as jvm:
        yield Oracle(version, jvm)
