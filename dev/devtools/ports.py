"""Loopback ports for servers that bind them some seconds later."""

import fcntl
import os
import socket
from contextlib import suppress

from devtools.cache import cache_dir

# Below the kernel's ephemeral range, from which any outgoing connection could take a port meanwhile.
_PORTS = range(20_000, 30_000)


def free_ports(count: int) -> list[int]:
    """Consecutive ports. A counter that all processes share keeps two callers from getting the same one."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    with os.fdopen(os.open(cache_dir() / "next-port", os.O_RDWR | os.O_CREAT, 0o644), "r+") as counter:
        fcntl.flock(counter, fcntl.LOCK_EX)
        start = int(counter.read() or 0)
        for offset in range(start, start + len(_PORTS)):
            ports = list(_PORTS[offset % len(_PORTS) :][:count])
            if len(ports) == count and all(map(_is_free, ports)):
                counter.seek(0)
                counter.write(f"{(offset + count) % len(_PORTS):8}")
                return ports
    raise OSError(f"no {count} consecutive ports are free from {_PORTS.start} to {_PORTS.stop}")


def _is_free(port: int) -> bool:
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False
