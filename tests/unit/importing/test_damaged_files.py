"""Whatever a file holds, the answer is resources that pass `validate`, or a message."""

import json
import random

import pytest
import yaml

from tests.unit.cli.calling import call
from tests.unit.importing.importing import SAMPLES, SOURCES

ROUNDS = 6
TEXTS = [
    "",
    "-1",
    "0",
    "1e9",
    "true",
    "é",
    "[1]",
    "{}",
    "{a = 1}",
    '"x"',
    "1979-05-27",
    "nan",
    "$(POD)",
    "${a}",
    "9" * 30,
]
NODES = [
    None,
    "",
    -1,
    0,
    1.5,
    True,
    "é",
    "a b",
    [],
    [None],
    [{}],
    [[1]],
    {},
    {"a": {"b": 1}},
    {"name": 1},
    2**70,
]


def with_a_wrong_line(text, chance):
    lines = text.splitlines()
    for index in chance.sample(range(len(lines)), 2):
        key, sign, _ = lines[index].partition("=")
        lines[index] = key + sign + chance.choice(TEXTS) if sign else ""
    return "\n".join(lines)


def with_a_wrong_node(text, chance):
    def slots(node):
        for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            yield node, key
            yield from slots(node[key])

    documents = list(yaml.safe_load_all(text))
    for node, key in chance.sample(list(slots(documents)), 2):
        node[key] = json.loads(json.dumps(chance.choice(NODES)))
    return yaml.safe_dump_all(documents)


@pytest.mark.parametrize(("engine", "name"), SOURCES)
def test_a_damaged_file_gives_valid_resources_or_a_message(engine, name):
    chance, damage = random.Random(name), with_a_wrong_node if name.endswith(".yaml") else with_a_wrong_line
    for _ in range(ROUNDS):
        text = damage((SAMPLES / name).read_text(), chance)
        done = call("import", "-", f"--engine={engine}", input=text)
        if done.exit_code:
            assert (done.exit_code, done.stdout) == (1, ""), text
            assert "error: " in done.stderr and "would be invalid" not in done.stderr, text
        else:
            assert call("validate", "-", input=done.stdout).exit_code == 0, text
