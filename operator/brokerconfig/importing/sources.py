"""From a file's bytes to what an importer reads."""

from pathlib import Path
from typing import Any

from brokerconfig.engines.importing import CannotImportError, ImportSource, Place
from brokerconfig.manifests import text
from brokerconfig.manifests.documents import parse_documents
from brokerconfig.manifests.text import UnreadableError


def read_sources(paths: list[str]) -> list[ImportSource]:
    sources = []
    for path in {Path(path).resolve(): path for path in paths}.values():
        name = "<stdin>" if path == text.STDIN else path
        try:
            sources.append(source_of(name, text.read_bytes(path)))
        except UnreadableError as error:
            raise CannotImportError(str(error), Place(name)) from None
    return sources


def source_of(name: str, data: bytes) -> ImportSource:
    def documents() -> list[Any]:
        try:
            return [body for body, _ in parse_documents(content)]
        except UnreadableError as error:
            raise CannotImportError(str(error), Place(name, error.line)) from None

    try:
        content = text.decode(data)
    except UnreadableError as error:
        raise CannotImportError(str(error), Place(name, error.line)) from None
    return ImportSource(name, content, documents)
