"""Packing a directory as a one-layer image."""

import hashlib
import json
import os
import platform
import tarfile
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

from devtools.cache import cached, fingerprint, say
from devtools.sandbox.images import Image

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def assembled(
    name: str,
    fill: Callable[[Path], None],
    config: Mapping[str, object],
    inputs: Sequence[str | Path],
    aliases: Sequence[str] = (),
) -> Image:
    """A cached image of the root directory that `fill` makes. A change in `inputs` makes it anew."""
    sources = [*inputs, Path(__file__), Path(__file__).with_name("rootfs.py")]
    version = fingerprint(*(part.read_bytes() if isinstance(part, Path) else part for part in sources))
    names = (*aliases, f"localhost/{name}:{version}")

    def build(directory: Path) -> None:
        say(f"Assembling the image {names[0]}")
        with tempfile.TemporaryDirectory(dir=directory) as root:
            fill(Path(root))
            write_archive(Path(root), names, config, directory / "image.tar")

    return Image(names, lambda: nullcontext(cached(f"image-{name}-{version}", build) / "image.tar"))


def write_archive(root: Path, names: Sequence[str], config: Mapping[str, object], target: Path) -> None:
    """Write the format of `docker save`, which containerd and buildah both read."""
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        parts = Path(scratch)
        with tarfile.open(parts / "layer.tar", "w") as layer:
            for entry in sorted(root.iterdir()):
                layer.add(entry, entry.name, filter=_readable)
        with (parts / "layer.tar").open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        description = {
            "os": "linux",
            "architecture": _ARCHITECTURES.get(platform.machine(), platform.machine()),
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
            # buildah's layer cache compares histories, and wants an entry for each layer.
            "created": "1970-01-01T00:00:00Z",
            "history": [{"created": "1970-01-01T00:00:00Z", "created_by": "dev/sandbox"}],
        }
        manifest = [{"Config": "config.json", "RepoTags": list(names), "Layers": ["layer.tar"]}]
        (parts / "config.json").write_text(json.dumps(description))
        (parts / "manifest.json").write_text(json.dumps(manifest))
        with tarfile.open(target, "w") as archive:
            for part in sorted(parts.iterdir()):
                archive.add(part, part.name)


def _readable(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Whatever the builder's umask, a container's user can read and run what the builder owns."""
    if member.uid == os.geteuid():
        member.mode |= 0o555 if member.mode & 0o100 else 0o444
    member.uname = member.gname = ""
    # A fraction would cost each file an extended header.
    member.mtime = int(member.mtime)
    return member
