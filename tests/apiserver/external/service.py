"""Stands in for a managed service: a proxy on loopback that withholds some of a real broker's calls."""

import contextlib
import itertools
import socket
import socketserver
import struct
import threading
from collections import Counter

from kafka.protocol.admin import DescribeConfigsRequest
from kafka.protocol.metadata import ApiVersionsRequest

from tests.apiserver.external.plain_kafka import FIRST, HOST, LOGGER

_SOURCES = (f"127.0.0.{number}" for number in itertools.count(2))
_NO_SUCH_RESOURCE = 99


class Service(socketserver.ThreadingTCPServer):
    """It dials the broker from an address of its own, `source`, so that ACLs can bind its clients alone."""

    allow_reuse_address = True

    def __init__(self, kafka, lacks=(), has_loggers=True):
        super().__init__((HOST, kafka.service_ports[FIRST]), _Relay)
        self.address = f"{HOST}:{kafka.service_ports[FIRST]}"
        self.source, self.backend = next(_SOURCES), kafka.backend_ports[FIRST]
        self.lacking, self.has_loggers = {request.API_KEY for request in lacks}, has_loggers
        self.calls, self.clients = Counter(), set()
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()

    def count(self, *requests):
        return sum(self.calls[request.API_KEY] for request in requests)

    def lead_to(self, kafka):
        """As when a name is given to another cluster."""
        self.backend = kafka.backend_ports[FIRST]
        self._hang_up()

    def server_close(self):
        self.shutdown()
        self._hang_up()
        super().server_close()

    def _hang_up(self):
        for client in list(self.clients):
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


class _Relay(socketserver.BaseRequestHandler):
    def setup(self):
        self.server.clients.add(self.request)

    def finish(self):
        self.server.clients.discard(self.request)

    def handle(self):
        service = self.server
        with (
            contextlib.suppress(OSError, EOFError),
            socket.create_connection((HOST, service.backend), 30, (service.source, 0)) as broker,
        ):
            while True:
                request = _receive(self.request)
                call, version = struct.unpack_from(">hh", request)
                service.calls[call] += 1
                if call in service.lacking:
                    return  # as a broker does with a call that it does not list
                if call == DescribeConfigsRequest.API_KEY and not service.has_loggers:
                    _misname_loggers(request)
                _send(broker, request)
                reply = _receive(broker)
                # A client learns the calls from version 0. It asks a later one for the feature levels.
                if call == ApiVersionsRequest.API_KEY and version == 0:
                    reply = _without(service.lacking, reply)
                _send(self.request, reply)


def _without(lacking, reply):
    """The reply has its correlation id, an error code, a count, and six bytes for each call."""
    entries = [reply[at : at + 6] for at in range(10, len(reply), 6)]
    kept = [entry for entry in entries if int.from_bytes(entry[:2]) not in lacking]
    return reply[:6] + len(kept).to_bytes(4) + b"".join(kept)


def _misname_loggers(request):
    """The broker then answers as one that has never heard of that type of resource."""
    # The type follows the header with its client id and tags, and a count of one.
    at = 10 + int.from_bytes(request[8:10]) + 2
    if request[at - 1 : at + 1] == bytes([2, LOGGER]):
        request[at] = _NO_SUCH_RESOURCE


def _receive(peer):
    return _exactly(peer, int.from_bytes(_exactly(peer, 4)))


def _exactly(peer, size):
    data = bytearray()
    while len(data) < size:
        if not (more := peer.recv(size - len(data))):
            raise EOFError
        data += more
    return data


def _send(peer, frame):
    peer.sendall(len(frame).to_bytes(4) + frame)
