import codecs
import re

import pytest
from typer.testing import CliRunner

from brokerconfig.cli.main import app
from tests.unit.importing.importing import SAMPLES, SOURCES, imported, of_text, refusal, sample

SAVED = {
    "a byte-order mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "UTF-16 with CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "trailing blanks and no last line break": lambda text: text.replace("\n", " \n\n").rstrip().encode(),
}
WRITTEN = {
    "colons": lambda text: text.replace("=", ": "),
    "blanks alone": lambda text: text.replace("=", " "),
    "tabs": lambda text: re.sub(r"(?m)^(.*?)=", r"\t\1\t=\t", text),
    "continuation lines": lambda text: text.replace("=", "=\\\n    ").replace(",", ",\\\n\t"),
    "escapes": lambda text: text.replace(":", "\\:").replace("/", "\\u002f"),
    "comments": lambda text: text.replace("\n", "\n! a=b\n  # ends in \\\n"),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize(("engine", "name"), SOURCES)
def test_a_file_that_was_saved_otherwise_gives_the_same(engine, name, way):
    data = SAVED[way]((SAMPLES / name).read_text())
    assert imported(engine, "-", input=data).text == sample(engine, name).text


@pytest.mark.parametrize("way", WRITTEN)
@pytest.mark.parametrize(("engine", "name"), [("kafka", "server.properties"), ("rocketmq", "broker.conf")])
def test_properties_that_are_written_otherwise_give_the_same(engine, name, way):
    assert of_text(engine, WRITTEN[way]((SAMPLES / name).read_text())).text == sample(engine, name).text


@pytest.mark.parametrize(("engine", "name"), [("kafka", "strimzi.yaml"), ("fluxmq", "fluxmq.yaml")])
def test_empty_documents_are_passed_over(engine, name):
    text = f"---\n# nothing\n---\n{(SAMPLES / name).read_text()}---\n"
    assert of_text(engine, text).text == sample(engine, name).text


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("broker.rack=east # by the door", "starts no comment"),
        ('broker.rack="east"', "in quotes"),
        ("auto.create.topics.enable=yes", "true or false"),
        ("num.partitions=1,000", "whole number"),
    ],
)
def test_what_a_broker_reads_otherwise_than_it_was_meant_is_rejected(line, reason):
    result = of_text("kafka", f"num.io.threads=8\n{line}")

    assert result.config == {"num.io.threads": 8}
    assert reason in result.fate(line.partition("=")[0])


def test_of_a_property_that_comes_twice_the_last_wins_and_the_first_is_reported():
    result = of_text("kafka", "num.io.threads=8\n\nnum.io.threads=\\\n 9")

    assert result.config == {"num.io.threads": 9}
    assert "rejected: line 3 sets it again" in result.fate("num.io.threads")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
REFUSED = {
    "an empty file": ("kafka", b"", "has no key of a Kafka"),
    "another engine's file": ("rocketmq", b"num.io.threads=8", "check the file, and --engine"),
    "Latin-1": ("kafka", b"a=b\nbroker.rack=K\xf6ln", ":2: error: has the byte 0xF6"),
    "too many bytes": ("kafka", b"#" * (9 << 20), "larger than 8 MiB"),
    "too many keys": ("kafka", b"a=b\n" * 3000, "more than 2000 keys"),
    "bad TOML": ("rocketmq-rust", b"[store]\ndeleteWhen = 04", ":2: error: is not valid TOML"),
    "deep TOML": ("rocketmq-rust", b"[store]\na = " + b"[" * 5000, "nested too deep"),
    "a long TOML key": ("rocketmq-rust", b"[store]\n" + b"a." * 50_000 + b"a = 1", "nested too deep"),
    "tabs in YAML": ("fluxmq", b"log:\n\tlevel: info", ":2: error: is not valid YAML"),
    "a duplicate in YAML": ("fluxmq", b"log: {level: info}\nlog: {}", ":2: error: log is a duplicate"),
    "two documents": ("fluxmq", b"log: {level: info}\n---\nlog: {}", "more than one YAML document"),
    "an alias bomb": ("fluxmq", BOMB.encode(), "with its aliases written out"),
    "a misspelt kind": ("kafka", b"apiVersion: kafka.strimzi.io/v1\nkind: kafka", ":2: error: kind is none"),
    "other kinds": ("kafka", b"apiVersion: v1\nkind: Pod", "has none of Strimzi's"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(case):
    engine, data, cause = REFUSED[case]
    assert cause in refusal(engine, "-", input=data)


@pytest.mark.parametrize(
    ("path", "fate"),
    [
        (r"C:\kafka\logs", "rejected: has a backslash"),
        (r"C:\temp", "rejected: has a backslash"),
        ("/a,\\\n  data\\logs", "rejected: has a backslash"),
        (r"C\:\\kafka", "kept"),
    ],
)
def test_a_backslash_is_never_lost_silently(path, fate):
    assert fate in of_text("kafka", f"num.io.threads=4\nlog.dirs={path}\n").fate("log.dirs")


def test_a_file_is_rendered_as_utf8_in_any_locale():
    manifests = of_text("rocketmq-rust", '[broker]\nregionId = "Köln"').text
    done = CliRunner(charset="ascii").invoke(
        app, ["render", "-", "--pod=rocketmq-rust-0"], manifests.encode()
    )

    assert "Köln".encode() in done.stdout_bytes
