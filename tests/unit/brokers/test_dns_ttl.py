import asyncio
from datetime import timedelta

import dns.asyncresolver
import dns.message
import dns.name
import dns.rcode
import dns.rrset
import pytest

from brokerconfig.brokers.observe.dns_ttl import TtlWatch, ask_dns
from tests.unit.specs import NOW

NAME = "orders-0.orders.shop.svc"


class Server(asyncio.DatagramProtocol):
    """The DNS of a cluster whose domain is k8s.example."""

    def __init__(self, answer_ttl, denial_ttl):
        self.answer_ttl, self.denial_ttl, self.asked = answer_ttl, denial_ttl, []

    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, data, address):
        query = dns.message.from_wire(data)
        name, reply = query.question[0].name, dns.message.make_response(query)
        self.asked.append(str(name))
        if self.denial_ttl is None:
            reply.set_rcode(dns.rcode.SERVFAIL)
        elif str(name) == f"{NAME}.k8s.example.":
            reply.answer.append(dns.rrset.from_text(name, self.answer_ttl, "IN", "A", "192.0.2.1"))
        else:
            reply.set_rcode(dns.rcode.NXDOMAIN)
            soa = f"ns. hostmaster. 1 7200 1800 86400 {self.denial_ttl}"
            reply.authority.append(dns.rrset.from_text("k8s.example.", self.denial_ttl, "IN", "SOA", soa))
        self.transport.sendto(reply.to_wire(), address)


async def ask(server, search=("brokerconfig.svc.k8s.example", "svc.k8s.example", "k8s.example")):
    loop = asyncio.get_running_loop()
    transport, _ = await loop.create_datagram_endpoint(lambda: server, local_addr=("127.0.0.1", 0))
    resolver = dns.asyncresolver.Resolver(configure=False)
    resolver.nameservers, resolver.port = ["127.0.0.1"], transport.get_extra_info("sockname")[1]
    resolver.search = [dns.name.from_text(domain) for domain in search]
    try:
        return await ask_dns(NAME, resolver)
    finally:
        transport.close()


@pytest.mark.parametrize(("answer", "denial", "longest"), [(7, 30, 30), (30, 5, 30), (30, None, None)])
async def test_the_longer_of_an_answer_and_a_denial_counts(answer, denial, longest):
    assert await ask(Server(answer, denial)) == longest


async def test_outside_a_cluster_nothing_is_asked():
    server = Server(30, 30)
    assert (await ask(server, ["example"]), server.asked) == (None, [])


async def test_a_longer_time_counts_at_once_and_a_shorter_one_after_an_hour():
    answers = iter([12, None, 3600, *[5] * 6])

    async def answer(name):
        return next(answers)

    watch = TtlWatch(answer)
    readings = [await watch.read(NAME, 30, NOW + timedelta(minutes=5 * step)) for step in range(18)]
    assert readings[::2] == readings[1::2] == [30, 30, 60, 60, 60, 60, 60, 60, 5]
