"""The sandbox's container images, made from packages since no registry is assumed."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

BUSYBOX_IMAGE = "localhost/busybox:sandbox"


@dataclass(frozen=True)
class Image:
    # At least one name changes with the content, so a node that has them all is up to date.
    names: tuple[str, ...]
    # Builds the image if it must, and lends it as a docker-archive.
    archive: Callable[[], AbstractContextManager[Path]]
