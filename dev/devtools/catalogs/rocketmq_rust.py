"""The keys of the Rust broker and name server: names and types from the source, defaults from a run."""

import json
import math
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from devtools.catalogs.rust_source import Crates, Leaf
from devtools.commands import run
from devtools.rocketmq import RUST_VERSION, cargo, rust_build

_HAND_WRITTEN_ENUMS = {
    "BrokerRole": "SCREAMING_SNAKE_CASE",
    "FlushDiskType": "SCREAMING_SNAKE_CASE",
    "MessageRequestMode": "SCREAMING_SNAKE_CASE",
    "StoreType": "PascalCase",
    "TlsClientAuth": "lowercase",
    "TlsMode": "lowercase",
}
_SECTIONS = {"broker": "BrokerConfig", "store": "MessageStoreConfig"}
_FROM_THE_NETWORK = ("broker.brokerIp1", "broker.brokerIp2")

_MANIFEST = '[package]\nname = "defaults"\nedition = "2021"\n[[bin]]\nname = "defaults"\npath = "main.rs"\n'
_PROGRAM = """\
fn main() {{
    let file = std::path::PathBuf::from(std::env::args().nth(1).unwrap());
    let config = {load}(file).unwrap();
{lines}}}
"""

Facts = dict[str, Any]


def keys() -> dict[str, dict[str, Facts]]:
    crates = Crates(_crate_directories(), _HAND_WRITTEN_ENUMS)
    return {"broker": _broker_keys(crates), "nameserver": _name_server_keys(crates)}


def _broker_keys(crates: Crates) -> dict[str, Facts]:
    leaves = {".".join(leaf.path): leaf for leaf in crates.leaves("RawBrokerConfig")}
    expressions = {
        path: ".".join([f"{leaf.fields[0]}()", *leaf.fields[1:]])
        for path, leaf in leaves.items()
        if leaf.path[0] in _SECTIONS and path not in _FROM_THE_NETWORK
    } | {"logging.reload.enabled": "logging_overrides().logging.reload.enabled"}
    # An absent section has other defaults than an empty one.
    load = "rocketmq_broker::config::raw::RawBrokerConfig::load"
    defaults = _defaults(load, expressions, "[broker]\n[store]\n")
    entries = {path: _entry(leaf, defaults.get(path)) for path, leaf in leaves.items()}

    paths = {".".join(leaf.fields): path for path, leaf in leaves.items()}
    for name, fields in _reported(crates).items():
        if fields in paths:
            entries[paths[fields]]["reported"] = name
    read = _fields_read(crates)
    for path, leaf in leaves.items():
        if leaf.path[0] in _SECTIONS and leaf.fields[1] not in read:
            entries[path]["ignored"] = True
    return entries


def _name_server_keys(crates: Crates) -> dict[str, Facts]:
    leaves = {".".join(leaf.path): leaf for leaf in crates.leaves("NamesrvConfig")}
    expressions = {path: ".".join(leaf.fields) for path, leaf in leaves.items()}
    defaults = _defaults("rocketmq_namesrv::parse_command_and_config_file", expressions, "")
    bounds = _name_server_bounds(crates.code[crates.file_of("NamesrvConfig")])
    return {
        path: _entry(leaf, defaults.get(path)) | bounds.get(path.lower(), {}) for path, leaf in leaves.items()
    }


def _name_server_bounds(code: str) -> dict[str, Facts]:
    """By name in lower case, from the arms of the match in which the name server checks its numbers."""
    constants = dict(re.findall(r"^const (\w+): \w+ = ([\d_ *]+);", code, re.M))

    def number(word: str) -> int:
        return math.prod(map(int, constants.get(word, word).split("*")))

    code = re.sub(r"\s|NamesrvConfigKey::", "", code)
    arm = r"\b([\w|]+)=>\{(?:parse_bounded_\w+\(key,value,|letvalue=[^{}]*?;if!\()(\w+)(?:,|\.\.=)(\w+)"
    return {
        name.lower(): {"min": number(low), "max": number(high)}
        for names, low, high in re.findall(arm, code)
        for name in names.split("|")
    }


def _entry(leaf: Leaf, shown: str | None) -> Facts:
    entry: Facts = {"type": leaf.type}
    text = re.sub(r"^Some\((.*)\)$", r"\1", shown or "")
    if text in leaf.choices:
        entry["default"] = leaf.choices[text]
    elif text not in ("", "None"):
        entry["default"] = text if leaf.type == "ip" else json.loads(text)
    if leaf.choices:
        entry["choices"] = list(leaf.choices.values())
    if leaf.aliases:
        entry["aliases"] = list(leaf.aliases)
    return entry


def _defaults(load: str, expressions: dict[str, str], file: str) -> dict[str, str]:
    """Each field's debug text once `load` has read the file, from a program linked to the built crate."""
    crate = load.partition("::")[0]
    (library,) = _built().glob(f"lib{crate}-*.rlib")
    lines = "".join(f'    println!("{path} {{:?}}", config.{code});\n' for path, code in expressions.items())
    with TemporaryDirectory() as name:
        project = Path(name)
        (project / "Cargo.toml").write_text(_MANIFEST)
        (project / "main.rs").write_text(_PROGRAM.format(load=load, lines=lines))
        (project / "file.toml").write_text(file)
        places = (f"--manifest-path={project / 'Cargo.toml'}", f"--target-dir={project / 'target'}")
        cargo("rustc", *places, "--", f"--extern={crate}={library}", f"-Ldependency={_built()}")

        def on_host(host: str) -> set[str]:
            environment = {"HOME": f"/{host}", "HOSTNAME": host, "ROCKETMQ_HOME": f"/{host}"}
            said = run(project / "target/debug/defaults", project / "file.toml", env=environment).stdout
            return set(said.splitlines())

        return dict(line.split(" ", 1) for line in on_host("one") & on_host("other"))


def _reported(crates: Crates) -> dict[str, str]:
    """The field behind each name in a broker's list of its config. The store's list comes last, and wins."""
    names = {}
    for section, struct in _SECTIONS.items():
        listing = _function(crates.code[crates.file_of(struct)], "get_properties")
        for name, fields in _named_fields(listing):
            names[name] = f"{section}.{fields}"
    for name, fields in _named_fields(
        _function(crates.code[crates.file_of("TlsConfig")], "java_property_entries")
    ):
        names[name] = f"broker.broker_server_config.tls_config.{fields}"
    return names


def _named_fields(code: str) -> list[tuple[str, str]]:
    found = re.findall(r'"([\w.]+)"(?:\.\w+\(\))?,self((?:\.\w+\b(?!\())+)', re.sub(r"\s", "", code))
    return [(name, fields[1:]) for name, fields in found]


def _function(code: str, name: str) -> str:
    found = re.search(rf"^    pub fn {name}\(.*?^    \}}\n", code, re.M | re.S)
    assert found, name
    return found[0]


def _fields_read(crates: Crates) -> set[str]:
    """Every name after a dot, but for those in the code that only prints a config."""
    printers = {crates.file_of(struct) for struct in _SECTIONS.values()}
    read = set()
    for file, code in crates.code.items():
        if file in printers:
            code = code.replace(_function(code, "get_properties"), "")
            code = re.sub(r"^impl \S*Debug for .*?^\}\n", "", code, flags=re.M | re.S)
        if "tests" not in file.parts[-3:] and file.stem != "tests":
            read |= set(re.findall(r"\.(\w+)", code))
    return read


def _built() -> Path:
    return rust_build() / "target" / "debug" / "deps"


def _crate_directories() -> list[Path]:
    """Where cargo unpacked the sources, by its own record of what it compiled."""
    record = next(_built().glob("rocketmq_store-*.d")).read_text()
    found = re.search(rf"(\S+)/rocketmq-store-{RUST_VERSION}/src/lib\.rs", record)
    assert found, "cargo's record names no source"
    compiled = {library.name[3:].partition("-")[0] for library in _built().glob("librocketmq_*.rlib")}
    return [Path(found[1]) / f"{crate.replace('_', '-')}-{RUST_VERSION}" for crate in sorted(compiled)]
