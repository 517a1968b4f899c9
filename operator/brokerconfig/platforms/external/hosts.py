"""`externalHosts`: where a spec, a broker or a token server may send the operator."""

import asyncio
import contextlib
import re
import socket
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Any

from brokerconfig.engines.observations import NotPermittedError, UnreachableError, UnresolvedError

IpAddress = IPv4Address | IPv6Address
_Network = IPv4Network | IPv6Network

_NAME_GLOB = re.compile(r"[-.\w*?]{1,253}", re.ASCII)
_IPV4_GLOB = re.compile(r"[0-9]{1,3}(?:\.[0-9*?]{1,3}){1,3}")
# The operator's own pod, its node, and the metadata services of clouds.
_RESERVED = tuple(
    ip_network(network)
    for network in (
        *("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/127", "fe80::/10", "ff00::/8"),
        *("100.100.100.200/32", "168.63.129.16/32", "fd00:ec2::/32", "fd20:ce::254/128"),
    )
)
_LOOKUP_PATIENCE = 10.0
_LOOKUPS: dict[str, Future[Sequence[Any]]] = {}
"""Those in flight, by name."""


@dataclass(frozen=True, slots=True)
class HostList:
    names: tuple[str, ...] = ()
    ipv4_globs: tuple[str, ...] = ()
    networks: tuple[_Network, ...] = ()

    @classmethod
    def parse(cls, entries: Iterable[str]) -> "HostList":
        """Raises ValueError."""
        names, ipv4_globs, networks = list[str](), list[str](), []
        for entry in (entry.strip().lower().removesuffix(".") for entry in entries):
            with contextlib.suppress(ValueError):
                networks.append(ip_network(entry.strip("[]"), strict=False))
                continue
            if not _NAME_GLOB.fullmatch(entry):
                examples = "*.example.com, 10.0.0.7 or 10.0.0.0/24"
                raise ValueError(f"{entry!r} is not a host; write one such as {examples}, with no port")
            # 10.0.* must not match the name 10.0.example.com.
            (ipv4_globs if _IPV4_GLOB.fullmatch(entry) else names).append(entry)
        return cls(tuple(names), tuple(ipv4_globs), tuple(networks))

    def has_name(self, host: str) -> bool:
        """Of the globs over names, only * covers an IP address."""
        if _literal(host):
            return "*" in self.names
        return any(fnmatchcase(host.removesuffix("."), glob) for glob in self.names)

    def has_address(self, address: IpAddress) -> bool:
        """A network that is wider than a reserved one, such as 0.0.0.0/0, does not open that."""
        narrowest = max((reserved.prefixlen for reserved in _RESERVED if address in reserved), default=0)
        in_networks = any(address in network and network.prefixlen >= narrowest for network in self.networks)
        return in_networks or any(fnmatchcase(str(address), glob) for glob in self.ipv4_globs)

    @property
    def has_addresses(self) -> bool:
        return bool(self.ipv4_globs or self.networks)


@dataclass(frozen=True, slots=True)
class NamespaceContents:
    services: Collection[str] = ()
    addresses: Collection[IpAddress] = ()
    """Of its pods, and of the Services that select some."""


@dataclass(frozen=True, slots=True)
class HostRules:
    """The `AllowedHosts` of one namespace: those that are listed, and its own Services and pods."""

    listed: HostList
    namespace: str
    read_namespace: Callable[[], Awaitable[NamespaceContents]] = field(compare=False)

    def may_qualify(self, host: str) -> bool:
        """Whether the host is worth a closer look. Any other name does not even reach the DNS."""
        return bool(self._may_be_listed(host) or _literal(host) or self._in_cluster_dns(host))

    async def resolve(self, host: str) -> Sequence[str]:
        host = host.lower()
        if not self.may_qualify(host):
            raise self._refusal(host, "is not in externalHosts")
        # A name proves nothing: an ExternalName Service, or one with no selector, can lead anywhere.
        name, addresses = await self._look_up(host)
        # A Service must not pass for a listed machine by taking its short name.
        meant = host if name == f"{host}.svc" else name
        is_listed = self.listed.has_name(meant) or self.listed.has_name(name)
        allowed = [
            address
            for address in addresses
            if self.listed.has_address(address) or (is_listed and not _is_reserved(address))
        ]
        if addresses and not allowed and (_literal(host) or self._in_cluster_dns(host)):
            own = (await self.read_namespace()).addresses
            allowed = [address for address in addresses if address in own]
        if allowed:
            return list(map(str, allowed))
        if reserved := next(filter(_is_reserved, addresses), None):
            leads = "is" if _literal(host) else f"leads to {reserved},"
            why = f"{leads} a loopback, link-local or metadata address, which no glob allows"
            raise self._refusal(host, why, entry=str(reserved))
        own_kind = f"a pod, or a Service with a selector, of the namespace {self.namespace}"
        raise self._refusal(meant, f"is neither in externalHosts nor {own_kind}")

    def _may_be_listed(self, host: str) -> bool:
        return self.listed.has_name(host) or self.listed.has_addresses

    async def _look_up(self, host: str) -> tuple[str, list[IpAddress]]:
        """The name that the host stands for, and its addresses: none if it is not looked up."""
        own_name, labels = self._in_cluster_dns(host), host.split(".")
        # Only the namespace's Services tell POD.SERVICE from example.com.
        if own_name and len(labels) == 2 and labels[1] != self.namespace:
            own_name = own_name if labels[1] in (await self.read_namespace()).services else ""
        if own_name:
            try:
                return own_name, await look_up(own_name, shown=host)
            except UnreachableError:
                if own_name == host or not self._may_be_listed(host):
                    raise
        if self.listed.has_name(host) or _literal(host) or own_name:
            return host, await look_up(host, shown=host)
        # A name that is not listed is refused alike whether it resolves or not.
        with contextlib.suppress(UnreachableError):
            return host, await look_up(host, shown=host) if self.listed.has_addresses else []
        return host, []

    def _in_cluster_dns(self, host: str) -> str:
        """What a pod of the namespace would mean by this name. Our own search list has another namespace."""
        labels = host.split(".")
        if _literal(host):
            return ""
        if labels[-1] == self.namespace and 1 < len(labels) <= 3:
            return f"{host}.svc"
        if len(labels) <= 2:
            return f"{host}.{self.namespace}.svc"
        zones = ([self.namespace, "svc"], [self.namespace, "pod"])
        return host if any(labels[start : start + 2] in zones for start in (1, 2)) else ""

    def _refusal(self, host: str, why: str, entry: str = "") -> NotPermittedError:
        fix = f"add {entry or 'it'} to externalHosts in the values of the operator's chart"
        return NotPermittedError(f"{host} {why}; {fix}")


@dataclass(frozen=True, slots=True)
class AnyHost:
    """For the command line, which dials only with its user's own rights."""

    async def resolve(self, host: str) -> Sequence[str]:
        return list(map(str, await look_up(host, shown=host)))


async def look_up(name: str, shown: str) -> list[IpAddress]:
    if literal := _literal(name):
        return [literal]
    try:
        async with asyncio.timeout(_LOOKUP_PATIENCE):
            answers = await asyncio.shield(asyncio.wrap_future(_lookup_of(name)))
    except (OSError, UnicodeError):
        raise UnresolvedError(
            f"the name {shown} does not resolve; correct it, or add it to the DNS"
        ) from None
    return list(dict.fromkeys(filter(None, (_literal(str(answer[4][0])) for answer in answers))))


def _lookup_of(name: str) -> Future[Sequence[Any]]:
    """A lookup blocks its thread to the end. In a shared pool, one dead DNS zone would delay all others."""
    if (lookup := _LOOKUPS.get(name)) is None:
        thread = ThreadPoolExecutor(1, thread_name_prefix="dns")
        lookup = _LOOKUPS[name] = thread.submit(
            socket.getaddrinfo, name, None, socket.AF_UNSPEC, socket.SOCK_STREAM
        )
        lookup.add_done_callback(lambda _: _LOOKUPS.pop(name, None))
        thread.shutdown(wait=False)
    return lookup


def _literal(host: str) -> IpAddress | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _is_reserved(address: IpAddress) -> bool:
    return any(address in network for network in _RESERVED)
