"""A TCP relay on loopback: a Service in front of replicas, or a network that fails."""

import contextlib
import select
import socket
import socketserver
import threading
from collections.abc import Iterator


class Relay(socketserver.ThreadingTCPServer):
    """New connections go to the port `target`, or are closed if that is None. Old ones stay as they are."""

    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, port: int, target: int | None) -> None:
        super().__init__(("127.0.0.1", port), _Connection)
        self.port = self.server_address[1]
        self.target = target
        self.epoch = 0

    def go_silent(self) -> None:
        """The connections of this moment stay open, and carry nothing more."""
        self.epoch += 1


class _Connection(socketserver.BaseRequestHandler):
    server: Relay

    def handle(self) -> None:
        epoch, target = self.server.epoch, self.server.target
        if target is None:
            return
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", target)) as upstream:
            other = {self.request: upstream, upstream: self.request}
            while True:
                source = select.select(list(other), [], [])[0][0]
                data = source.recv(1 << 16)
                if epoch != self.server.epoch:
                    while self.request.recv(1 << 16):
                        pass
                    return
                if not data:
                    return
                other[source].sendall(data)


@contextlib.contextmanager
def relay(target: int | None, port: int = 0) -> Iterator[Relay]:
    with Relay(port, target) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
