"""The least that makes a directory a Linux root: a shell, the C library and a few files."""

import re
import shutil
from pathlib import Path

from devtools.commands import run

# What programs built elsewhere expect of any glibc system. Newer versions have merged some into libc.
_SYSTEM_LIBRARIES = ("c", "m", "dl", "rt", "util", "pthread", "resolv", "nss_dns", "nss_files", "gcc_s")


def add_base(root: Path) -> None:
    for directory in ("bin", "etc", "tmp", "usr/bin"):
        (root / directory).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\nappuser:x:1000:1000::/tmp:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\nappuser:x:1000:\n")
    (root / "etc/nsswitch.conf").write_text("hosts: files dns\n")

    busybox = Path(shutil.which("busybox") or "/bin/busybox")
    shutil.copy(busybox, root / "bin/busybox")
    for applet in set(run(busybox, "--list").stdout.split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    (root / "usr/bin/env").symlink_to("/bin/busybox")

    # The machine's own shell shows where its C library and loader are.
    libraries = linked_libraries(Path("/bin/sh")) | linked_libraries(busybox)
    system = next(library.parent for library in libraries if library.name.startswith("libc.so"))
    libraries.update(*(system.glob(f"lib{name}.so.[0-9]") for name in _SYSTEM_LIBRARIES))
    _add_libraries(root, libraries)


def add_program(root: Path, program: Path) -> None:
    """Into /usr/local/bin, with the machine's libraries that it needs."""
    (root / "usr/local/bin").mkdir(parents=True, exist_ok=True)
    shutil.copy(program, root / "usr/local/bin")
    _add_libraries(root, linked_libraries(program))


def linked_libraries(binary: Path) -> set[Path]:
    # ldd fails on a static binary, for which the empty answer is right.
    return {Path(path) for path in re.findall(r"(/.*) \(0x", run("ldd", binary, check=False).stdout)}


def _add_libraries(root: Path, libraries: set[Path]) -> None:
    for library in libraries:
        copy = root / library.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)
