"""The operator's image, built by buildah from the repository's Dockerfile."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from devtools import REPO
from devtools.cache import cache_dir, fingerprint, locked, say
from devtools.commands import run
from devtools.sandbox import host
from devtools.sandbox.images import Image, python

_RECIPE = ("Dockerfile", ".dockerignore", "pyproject.toml", "uv.lock")


def image(tree: Path = REPO) -> Image:
    base = python.image()
    recipe = fingerprint(*base.names, *((tree / name).read_bytes() for name in _RECIPE))
    # Tagged by content, so that an unchanged tree builds nothing and restarts nothing.
    name = f"localhost/brokerconfig:{fingerprint(recipe, tree_fingerprint(tree / 'operator'))}"
    return Image((name,), lambda: _build(name, base, recipe, tree))


def tree_fingerprint(directory: Path) -> str:
    files = sorted(path for path in directory.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return fingerprint(*(fingerprint(str(path.relative_to(directory)), path.read_bytes()) for path in files))


@contextmanager
def _build(name: str, base: Image, recipe: str, tree: Path) -> Iterator[Path]:
    host.require_overlay_support(cache_dir(), "BROKERCONFIG_CACHE")
    store = cache_dir() / "buildah" / recipe
    with locked(cache_dir() / "locks" / "buildah"), tempfile.TemporaryDirectory() as scratch:
        # The layers of another recipe are large, and of no more use.
        for stale in set(store.parent.glob("*")) - {store}:
            shutil.rmtree(stale)
        # A build uses the machine's network, but would still leave a lock file in /etc/cni.
        settings = Path(scratch, "containers.conf")
        settings.write_text(f'[network]\nnetwork_config_dir = "{scratch}/networks"\n')
        # In a mount namespace, so that an interrupted build leaves nothing mounted.
        buildah = ("unshare", "--mount", "env", f"CONTAINERS_CONF={settings}", "buildah")
        buildah_in_store = (
            *buildah,
            "--storage-driver=overlay",
            f"--root={store}",
            f"--runroot={scratch}/run",
        )
        if run(*buildah_in_store, "inspect", "--type=image", base.names[0], check=False).returncode:
            with base.archive() as archive:
                run(*buildah_in_store, "pull", f"docker-archive:{archive}")
        say(f"Building {name} from the Dockerfile")
        run(
            *(*buildah_in_store, "build", "--isolation=chroot", "--pull-never", "--layers"),
            *(f"--build-arg=BASE={base.names[0]}", f"--tag={name}", tree),
        )
        run(*buildah_in_store, "push", name, f"docker-archive:{scratch}/image.tar:{name}")
        yield Path(scratch, "image.tar")
