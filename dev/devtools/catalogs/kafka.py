"""Kafka's key catalogs and feature levels, read out of the jars of one release per minor version.

The files hold only what the jars say. What we add to that is in `engines/kafka/config/traits.py`.
"""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

from devtools.cache import cached, fingerprint
from devtools.toolchain import java_bin, kafka_libs

RELEASES = {"3.9": "3.9.2", "4.0": "4.0.2", "4.1": "4.1.2", "4.2": "4.2.2", "4.3": "4.3.1", "4.4": "4.4.0"}

_DATA = Path("operator/brokerconfig/engines/kafka/config/data")
_PROGRAM = Path(__file__).with_name("KafkaKeys.java")
_FEATURES_PROGRAM = Path(__file__).with_name("KafkaFeatures.java")

# A key's text may also call some other key deprecated.
_DEPRECATED = re.compile(r"\bthis (config(uration)?|property) (is|has been) deprecated|^deprecated", re.I)

# Kafka 4 knows none below this. They must not be accepted, since YAML reads an unquoted 4.0 as level 4.
_OLDEST_METADATA_LEVEL = 7

Facts = dict[str, Any]


def generated_files() -> dict[Path, str]:
    catalogs = {_DATA / f"{version}.json": _catalog(release) for version, release in RELEASES.items()}
    return {**catalogs, _DATA / "features.json": _features()}


def java_command(release: str, program: Path) -> list[str]:
    """Runs a single-file Java program against one Kafka release."""
    quick_start = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    return [str(java_bin() / "java"), *quick_start, "-cp", f"{kafka_libs(release)}/*", str(program)]


def constraints(name: str, validator: Facts | None, default: object) -> Facts:
    """A validator as data. One that we do not know stops the generation: it would go unenforced."""
    if validator is None:
        return {}
    match re.split(r"[.$]", validator["class"])[-1]:
        case "Range":
            return {bound: validator[bound] for bound in ("min", "max") if validator[bound] is not None}
        case "ValidString":
            return {"choices": sorted(validator["validStrings"])}
        case "CaseInsensitiveValidString":
            # Kafka keeps them in upper case; the default shows how people write them.
            spell = str.lower if str(default).islower() else str.upper
            return {"choices": sorted(map(spell, validator["validStrings"]))}
        case "ValidList":
            choices = sorted(validator["validString"]["validStrings"])
            empty = {} if validator.get("isEmptyAllowed", True) else {"empty": False}
            return ({"choices": choices} if choices else {}) | empty
        case "NonEmptyString":
            return {"empty": False}
        case "ThrottledReplicaListValidator":
            return {"form": "replicas"}
        case "MetadataVersionValidator":
            return {"form": "release"}
        case "LambdaValidator" if validator["text"].startswith("The default value of -1 means"):
            return {"min": 1, "also": [-1]}
        # In Kafka 3 the class of gzip's validator has no name.
        case "LambdaValidator" | "1" if found := re.fullmatch(
            r"\[(\d+),\.\.\.,(\d+)] or (-?\d+)", validator["text"]
        ):
            return {"min": int(found[1]), "max": int(found[2]), "also": [int(found[3])]}
        case "Validator" if "by_duration:" in validator["text"]:
            return {"form": "offset reset"}
        case "NonNullValidator":
            return {}  # a file cannot hold a null
        case "ControllerQuorumVotersValidator" | "ControllerQuorumBootstrapServersValidator":
            return {}  # only the operator writes these keys
    raise ValueError(f"{name} has the unknown validator {validator['class']}; add a case for it")


def _catalog(release: str) -> str:
    facts = _ask_jars(release)
    broker = {name: _entry(name, key) for name, key in facts["broker"].items()}
    topic = {name: _entry(name, key) for name, key in facts["topic"].items()}
    group = {name: _entry(name, key) for name, key in facts["group"].items()}
    for name, mode in facts["updateModes"].items():
        if name in broker:
            broker[name]["dynamic"] = mode
    for name, broker_name in facts["topicToBroker"].items():
        topic[name]["broker"] = broker_name
    # Joined from a hash map, in an order that differs from one JVM start to the next.
    protocols = broker["listener.security.protocol.map"]
    protocols["default"] = ",".join(sorted(protocols["default"].split(",")))
    kinds = {"broker": broker, "topic": topic, "group": group}
    parts = ",\n".join(f'"{kind}": {_lines(entries)}' for kind, entries in kinds.items())
    return f'{{\n"release": "{release}",\n{parts}\n}}\n'


def _features() -> str:
    """Each feature's levels, one a line, with the first version that offers each."""
    features: dict[str, dict[int, Facts]] = {}
    for version, release in RELEASES.items():
        for feature, levels in _ask_jars(release, _FEATURES_PROGRAM).items():
            for number, facts in levels.items():
                if "name" in facts and int(number) < _OLDEST_METADATA_LEVEL:
                    continue
                entry = {"level": int(number), "since": version if int(number) else next(iter(RELEASES))}
                entry |= {name: facts[name] for name in sorted(facts) if facts[name]}
                features.setdefault(feature, {}).setdefault(int(number), entry)
    parts = (
        f'"{feature}": [\n'
        + ",\n".join(f"  {json.dumps(levels[number])}" for number in sorted(levels))
        + "\n]"
        for feature, levels in sorted(features.items())
    )
    return "{\n" + ",\n".join(parts) + "\n}\n"


def _ask_jars(release: str, program: Path = _PROGRAM) -> Facts:
    def run(directory: Path) -> None:
        with (directory / "keys.json").open("wb") as output:
            subprocess.run(java_command(release, program), stdout=output, check=True)

    directory = cached(f"kafka-keys-{release}-{fingerprint(program.read_bytes())}", run)
    facts: Facts = json.loads((directory / "keys.json").read_bytes())
    return facts


def _entry(name: str, key: Facts) -> Facts:
    entry = {"type": key["type"].lower()}
    if key["default"] is not None:
        entry["default"] = key["default"]
    entry |= constraints(name, key["validator"], key["default"])
    if key["internal"]:
        entry["internal"] = True
    if _DEPRECATED.search(key["documentation"]):
        entry["deprecated"] = True
    return entry


def _lines(entries: dict[str, Facts]) -> str:
    """One key a line, so that a diff between two versions can be read."""
    lines = (f"  {json.dumps(name)}: {json.dumps(entries[name])}" for name in sorted(entries))
    return "{\n" + ",\n".join(lines) + "\n}" if entries else "{}"
