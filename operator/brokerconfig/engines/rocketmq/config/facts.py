"""The generated files: what the crates and the jars say of their keys."""

import json
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import Any, Literal

RUST_VERSIONS = ("1.0",)
JAVA_VERSIONS = ("5.5",)

KeyFacts = Mapping[str, Any]
Language = Literal["rust", "java"]

_VERSIONS = {"rust": RUST_VERSIONS, "java": JAVA_VERSIONS}


def entries(language: Language, version: str, role: str) -> Mapping[str, KeyFacts]:
    """One role's keys, by their names in its file."""
    found: Mapping[str, KeyFacts] = _load(language, version)[role]
    return found


@cache
def _load(language: Language, version: str) -> Any:
    if version not in _VERSIONS[language]:
        raise ValueError(
            f"there is no catalog for version {version!r} of RocketMQ's {language.title()} broker; "
            f"use one of {', '.join(_VERSIONS[language])}"
        )
    return json.loads((resources.files(__package__) / "data" / f"{language}-{version}.json").read_bytes())
