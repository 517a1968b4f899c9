"""Which files of a folder hold whole Kubernetes objects."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from brokerconfig.manifests.documents import parse_documents
from brokerconfig.manifests.text import UnreadableError, decode, read_bytes

_SUFFIXES = (".yaml", ".yml", ".json")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def files_in(folder: Path, notes: list[str]) -> list[Path]:
    """At any depth, but for hidden ones, a chart's templates and a kustomization's patches."""
    found: list[Path] = []
    patches: set[Path] = set()
    for parent, folders, files in os.walk(folder, onerror=lambda error: _note(error, notes)):
        here = Path(parent)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if "Chart.yaml" in files and "templates" in folders:
            folders.remove("templates")
            notes.append(f"{here} is a chart; to check it, pipe in the output of helm template")
        if own := {patch for name in _KUSTOMIZATIONS if name in files for patch in _patches(here / name)}:
            patches |= own
            notes.append(f"{here} has patches; to check them, pipe in the output of kustomize build")
        visible = (here / name for name in sorted(files) if not name.startswith("."))
        found += (path for path in visible if path.suffix.lower() in _SUFFIXES and path.is_file())
    return [path for path in found if path.resolve() not in patches]


def _note(error: OSError, notes: list[str]) -> None:
    notes.append(f"{error.filename} was left out: {error.strerror}")


def _patches(kustomization: Path) -> Iterator[Path]:
    with contextlib.suppress(UnreadableError):
        for body, _ in parse_documents(decode(read_bytes(str(kustomization)))):
            for field in ("patches", "patchesStrategicMerge", "patchesJson6902"):
                entries = body.get(field) if isinstance(body, dict) else None
                for entry in entries if isinstance(entries, list) else ():
                    path = entry.get("path") if isinstance(entry, dict) else entry
                    if isinstance(path, str) and path.isprintable():
                        yield (kustomization.parent / path).resolve()
