"""Calls `import`, and holds all that it prints to `validate`."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.unit.cli.calling import call

SAMPLES = Path(__file__).with_name("samples")
CANARY = "canary-7Qx"
SOURCES = [
    ("kafka", "server.properties"),
    ("kafka", "strimzi.yaml"),
    ("rocketmq", "broker.conf"),
    ("rocketmq-rust", "broker.conf"),
    ("rocketmq-rust", "broker.toml"),
    ("fluxmq", "fluxmq.yaml"),
]


@dataclass
class Imported:
    text: str
    report: dict

    def specs(self, kind):
        items = json.loads(self.text)["items"]
        return {item["metadata"]["name"]: item["spec"] for item in items if item["kind"] == kind}

    @property
    def cluster(self):
        (spec,) = self.specs("BrokerCluster").values()
        return spec

    @property
    def config(self):
        return self.cluster.get("config", {})

    def fate(self, key):
        return "; ".join(
            f"{row['fate']}: {row['reason']}" for row in self.report["keys"] if row["key"] == key
        )

    def rendered(self, pod):
        done = call("render", "-", f"--pod={pod}", input=self.text)
        assert done.exit_code == 0, done.stderr
        return done.stdout


def imported(engine, *words, input=None):
    done = call("import", f"--engine={engine}", "--output=json", *words, input=input)
    assert done.exit_code == 0, done.stderr
    assert CANARY not in done.stdout + done.stderr
    verdict = call("validate", "-", input=done.stdout)
    assert verdict.exit_code == 0, verdict.stdout
    return Imported(done.stdout, json.loads(done.stderr))


@cache
def sample(engine, name, *words):
    return imported(engine, SAMPLES / name, *words)


def of_text(engine, text, *words):
    return imported(engine, "-", *words, input=text)


def of_texts(engine, folder, *texts):
    for number, text in enumerate(texts):
        (folder / str(number)).write_text(text)
    return imported(engine, *(folder / str(number) for number in range(len(texts))))


def refusal(engine, *words, input=None):
    done = call("import", f"--engine={engine}", *words, input=input)
    assert (done.exit_code, done.stdout) == (1, "")
    assert CANARY not in done.stderr
    return done.stderr
