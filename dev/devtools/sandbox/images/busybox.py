"""A shell and nothing else. It holds each pod's namespaces open, and serves tests as a bystander."""

from pathlib import Path

from devtools.sandbox.images import BUSYBOX_IMAGE, Image
from devtools.sandbox.images.archive import assembled
from devtools.sandbox.images.rootfs import add_base


def image() -> Image:
    config = {"Env": ["PATH=/bin"], "Cmd": ["sleep", "2147483647"], "User": "65535"}
    return assembled("busybox", add_base, config, [Path(__file__)], [BUSYBOX_IMAGE])
