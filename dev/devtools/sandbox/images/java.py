"""A Java runtime for an image."""

import shutil
from pathlib import Path

from devtools import toolchain
from devtools.commands import run
from devtools.sandbox.images.rootfs import linked_libraries

JAVA_HOME = "opt/java/openjdk"
ENVIRONMENT = (f"PATH=/{JAVA_HOME}/bin:/usr/local/bin:/usr/bin:/bin", f"JAVA_HOME=/{JAVA_HOME}")
SOURCES = (Path(__file__), Path(toolchain.__file__))

_MODULES = (
    "java.se,jdk.crypto.ec,jdk.httpserver,jdk.management,jdk.net,jdk.security.auth,jdk.unsupported,jdk.zipfs"
)


def add_java(root: Path) -> None:
    source, home = toolchain.java_home(), root / JAVA_HOME
    run(source / "bin/jlink", "--add-modules", _MODULES, "--no-header-files", "--output", home)
    # conda's JDK finds its C++ runtime and zlib beside it, outside what jlink copies.
    for user in ("bin/java", "lib/server/libjvm.so", "lib/libzip.so", "lib/libjimage.so"):
        for library in linked_libraries(source / user):
            if library.resolve().is_relative_to(toolchain.java_bin().parent / "lib"):
                shutil.copy(library, home / "lib" / library.name)
    run(home / "bin/java", "-Xshare:dump")
