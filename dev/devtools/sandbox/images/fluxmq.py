"""The broker that FLUXMQ_BINARY names, in the official image's layout. No registry of packages has one."""

import os
import shutil
from pathlib import Path

from devtools.sandbox.images import Image
from devtools.sandbox.images.archive import assembled
from devtools.sandbox.images.rootfs import add_base

NAME = "ghcr.io/absmach/fluxmq:sha-ee7d59d"


def binary() -> Path | None:
    named = os.environ.get("FLUXMQ_BINARY")
    if named and not (Path(named).is_file() and os.access(named, os.X_OK)):
        raise SystemExit(f"FLUXMQ_BINARY is {named}, which is not a program; correct it, or unset it")
    return Path(named).resolve() if named else None


def image() -> Image | None:
    program = binary()
    if program is None:
        return None

    def fill(root: Path) -> None:
        add_base(root)
        for directory in ("usr/local/bin", "var/lib/fluxmq"):
            (root / directory).mkdir(parents=True)
        shutil.copy(program, root / "usr/local/bin/fluxmq")
        # Alpine's first system user, which is not the chart's.
        (root / "etc/passwd").write_text("fluxmq:x:100:101::/home/fluxmq:/sbin/nologin\n")
        os.chown(root / "var/lib/fluxmq", 100, 101)

    config = {
        "Env": ["PATH=/usr/local/bin:/usr/bin:/bin"],
        "Entrypoint": ["/usr/local/bin/fluxmq"],
        "WorkingDir": "/var/lib/fluxmq",
        # By name, as in the official image, so that a chart that omits runAsUser fails here too.
        "User": "fluxmq",
    }
    return assembled("fluxmq", fill, config, [Path(__file__), program], [NAME])
