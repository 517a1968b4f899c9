"""`externalHosts`, with listeners of our own on other loopback addresses."""

import contextlib
import socket

import pytest

from tests.apiserver.queues.brokers import HOST

FORBIDDEN = "127.0.0.2"


@contextlib.contextmanager
def never_dialled(port=0):
    with socket.create_server((FORBIDDEN, port)) as listener:
        yield listener.getsockname()[1]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_bootstrap_address_that_is_not_listed_is_sent_nothing(attached, ports):
    with never_dialled() as port:
        attached.attach(f"{FORBIDDEN}:{port}")
        attached.policy("hosts.waiting")
        attached.until("NotPermitted", saying=f"add {FORBIDDEN} to externalHosts", condition="Stalled")
        attached.until("NotPermitted", "queuepolicy/hosts.waiting")

    attached.edit(external={"bootstrap": [f"{HOST}:{ports[0]}"]})
    attached.until("Applied", "queuepolicy/hosts.waiting")


def test_one_dead_address_among_several_does_no_harm(attached, ports):
    with socket.socket() as closed:
        closed.bind((HOST, 0))
        attached.attach(f"{HOST}:{closed.getsockname()[1]}")
        attached.until("BrokerUnreachable", saying="refuses connections")
        attached.edit(external={"bootstrap": [f"{HOST}:{closed.getsockname()[1]}, {HOST}:{ports[2]}"]})
        attached.until("Applied")
