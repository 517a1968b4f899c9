"""A stand-in for the Dockerfile's base image: Python and pip under /usr/local."""

import shutil
import ssl
from pathlib import Path

from devtools import toolchain
from devtools.commands import run
from devtools.sandbox.images import Image
from devtools.sandbox.images.archive import assembled
from devtools.sandbox.images.rootfs import add_base

_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"


def image() -> Image:
    environment = [
        "PATH=/usr/local/bin:/usr/bin:/bin",
        # This Python was installed elsewhere, and would look there.
        "PYTHONTZPATH=/usr/local/share/zoneinfo",
        f"SSL_CERT_FILE={_AUTHORITIES}",
        f"PIP_CERT={_AUTHORITIES}",
    ]
    inputs: list[str | Path] = [Path(__file__), *toolchain.PYTHON, _trusted()]
    return assembled("python", _fill, {"Env": environment, "Cmd": ["python"]}, inputs)


def _trusted() -> str:
    return "".join(map(ssl.DER_cert_to_PEM_cert, toolchain.system_certificates()))


def _fill(root: Path) -> None:
    add_base(root)
    unused = shutil.ignore_patterns(
        "conda-meta", "include", "man", "terminfo", "*.a", "tcl*", "tk8*", "idlelib"
    )
    shutil.copytree(toolchain.python_prefix(), root / "usr/local", symlinks=True, ignore=unused)
    run(root / "usr/local/bin/python", "-I", "-m", "ensurepip")
    # A pod's root is read-only, so what is not compiled now is compiled at every start.
    library = next(path for path in root.glob("usr/local/lib/python3.*") if not path.is_symlink())
    compile_all = ("-m", "compileall", "-qf", "-j0", "--invalidation-mode=unchecked-hash", library)
    run(root / "usr/local/bin/python", "-I", *compile_all)
    authorities = root / _AUTHORITIES.lstrip("/")
    authorities.parent.mkdir(parents=True)
    authorities.write_text(_trusted())
