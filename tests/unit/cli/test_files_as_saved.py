import contextlib
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from brokerconfig.manifests.text import MAX_BYTES
from tests.unit.cli.calling import call, call_json, cluster, override, policy, stateful_set, stream

OBJECTS = cluster({"broker.rack": "zürich-\N{WRENCH}"}), override("more", {"num.io.threads": 16})
CLEAN = yaml.safe_dump_all(OBJECTS, sort_keys=False, allow_unicode=True)


def render(data):
    return call("render", "-", "--pod=orders-0", input=data)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"\ufeff{CLEAN}".encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", " \t\n").replace(": ", ":\t"),
        CLEAN.replace("\n", " # a comment\n"),
        "---\n# nothing\n---\n\n---\n" + CLEAN.replace("---", "...\n---") + "---",
        CLEAN.replace("version: '4.3'", 'version: "4\\\n    \\x2e3"'),
        CLEAN.replace("name: orders", "name: &it orders", 1).replace(
            "statefulSet: orders", "statefulSet: *it"
        ),
        "".join(json.dumps(obj, indent="\t") for obj in OBJECTS),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": OBJECTS}),
    ],
    ids=range(11),
)
def test_a_file_reads_as_the_clean_one(data):
    expected = render(CLEAN).stdout

    assert "num.io.threads=16" in expected and "broker.rack=z\\u00" in expected
    assert render(data).stdout == expected


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
TOWER = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))
REFUSED = {
    "save the file as UTF-8": CLEAN.encode("cp1252", "ignore"),
    "UTF-16 with no byte-order mark": CLEAN.encode("ascii", "ignore").decode().encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
    "CR alone": CLEAN.replace("\n", "\r"),
    "control character U+001A": CLEAN + "\x1a",
    "indent with spaces": CLEAN.replace("  ", "\t"),
    "no-break spaces": CLEAN.replace("    ", "\xa0\xa0\xa0 ").replace("  engine", "\xa0 engine"),
    "only a comment after ---": CLEAN.replace("---\n", "--- "),
    "put a line --- first": CLEAN.replace("---\n", "...\n"),
    "% directive": "%YAML 1.1\n---\n" + CLEAN,
    "render it": CLEAN.replace("kafka", "{{ .Values.engine }}"),
    "alias of nothing": "a: &a [*a]",
    "larger than 8 MiB": b"#" * (MAX_BYTES + 1),
    "more than 500,000 values": BOMB,
    "8 MiB, with its aliases": f"a: &a {'x' * 100_000}\nb: [{'*a,' * 100}]",
    "nested more than 100 deep": "[" * 100_000,
    "more than 100 deep": '{"a":' * 100_000,
    "100 deep": TOWER,
    "not a Kubernetes object": CLEAN.replace(": ", "=").replace(":\n", "=\n"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_cause(cause):
    code, answer = call_json("validate", "-", input=REFUSED[cause])

    assert code == 1
    assert cause in answer["faults"][0]["message"]


SAMPLE = [cluster(), override("more", {"num.io.threads": 4}), policy("audit", partitions=2), stateful_set()]
ODD = [None, True, -1, 10**30, 1.5, "", "..", "A b", [], [None], [[1]], {}, {"a": {"b": None}}]


def places(node, path=()):
    for key, child in (
        node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    ):
        yield (*path, key)
        yield from places(child, (*path, key))


@settings(max_examples=25)
@given(st.sampled_from(list(places(SAMPLE))), st.sampled_from(ODD))
def test_no_value_in_any_field_gives_a_traceback(tmp_path_factory, path, value):
    before = tmp_path_factory.getbasetemp() / "sample.yaml"
    with contextlib.suppress(FileExistsError), before.open("x") as file:
        file.write(stream(*SAMPLE))
    node = objects = json.loads(json.dumps(SAMPLE))
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value

    assert call("plan", "-", "--against", before, input=stream(*objects)).exit_code in (0, 1)
