"""RocketMQ's key catalogs, read out of the Rust crates and Apache's jars.

The files hold only what those say. What we add to that is in `engines/rocketmq/config/traits.py`.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from devtools.cache import cached, fingerprint
from devtools.catalogs import rocketmq_java, rocketmq_rust
from devtools.rocketmq import JAVA_VERSION, RUST_VERSION

_DATA = Path("operator/brokerconfig/engines/rocketmq/config/data")
_HERE = Path(__file__).parent
_JAVA_READERS = ("rocketmq_java.py", "RocketMqKeys.java")
_RUST_READERS = ("rocketmq_rust.py", "rust_source.py")

Roles = dict[str, dict[str, dict[str, Any]]]


def generated_files() -> dict[Path, str]:
    return dict(
        [
            _catalog("java", JAVA_VERSION, rocketmq_java.keys, _JAVA_READERS),
            _catalog("rust", RUST_VERSION, rocketmq_rust.keys, _RUST_READERS),
        ]
    )


def _catalog(
    language: str, release: str, read: Callable[[], Roles], readers: tuple[str, ...]
) -> tuple[Path, str]:
    def fill(directory: Path) -> None:
        (directory / "keys.json").write_text(json.dumps(read()))

    stamp = fingerprint(*((_HERE / name).read_bytes() for name in readers))
    directory = cached(f"rocketmq-keys-{language}-{release}-{stamp}", fill)
    roles: Roles = json.loads((directory / "keys.json").read_bytes())
    parts = [f'"release": "{release}"', *(f'"{role}": {_lines(keys)}' for role, keys in roles.items())]
    return _DATA / f"{language}-{release.rpartition('.')[0]}.json", "{\n" + ",\n".join(parts) + "\n}\n"


def _lines(entries: dict[str, dict[str, Any]]) -> str:
    """One key a line, so that a diff between two versions can be read."""
    lines = (f"  {json.dumps(name)}: {json.dumps(entries[name])}" for name in sorted(entries))
    return "{\n" + ",\n".join(lines) + "\n}"
