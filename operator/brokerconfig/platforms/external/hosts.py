"""`externalHosts`: where a spec, a broker or a token server may send the operator."""

import asyncio
import contextlib
import re
import socket
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from brokerconfig.engines.observations import NotPermittedError, UnreachableError, UnresolvedError

IpAddress = IPv4Address | IPv6Address
_Network = IPv4Network | IPv6Network

_NAME_GLOB = re.compile(r"[-.\w*?]{1,253}", re.ASCII)
_IPV4_GLOB = re.compile(r"(?:[0-9*?]{1,3}\.){1,3}[0-9*?]{1,3}")
# The operator's own pod, its node, and the metadata services of clouds.
_RESERVED = tuple(
    ip_network(network)
    for network in (
        *("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/127", "fe80::/10", "ff00::/8"),
        *("100.100.100.200/32", "168.63.129.16/32", "fd00:ec2::/32", "fd20:ce::254/128"),
    )
)
_LOOKUP_PATIENCE = 10.0
# A lookup blocks its thread. In the shared pool, one cluster's slow DNS would delay admission.
_LOOKUPS = ThreadPoolExecutor(32, thread_name_prefix="dns")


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
            is_ipv4 = _IPV4_GLOB.fullmatch(entry) and entry[0].isdigit()
            (ipv4_globs if is_ipv4 else names).append(entry)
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
class HostRules:
    """The `AllowedHosts` of one namespace: those that are listed, and its own Services and pods."""

    listed: HostList
    namespace: str
    own_addresses: Callable[[], Awaitable[Collection[IpAddress]]] = field(compare=False)

    def may_qualify(self, host: str) -> bool:
        """Whether the host is worth a lookup. Any other name does not even reach the DNS."""
        return bool(
            self.listed.has_name(host) or self.listed.has_addresses or _literal(host) or self._own_name(host)
        )

    async def resolve(self, host: str) -> Sequence[str]:
        host = host.lower()
        if not self.may_qualify(host):
            raise self._refusal(host, "is not in externalHosts")
        is_listed = self.listed.has_name(host)
        addresses = await self._look_up(host, is_listed)
        unlisted = [
            address
            for address in addresses
            if not (self.listed.has_address(address) or (is_listed and not _is_reserved(address)))
        ]
        # A name proves nothing: an ExternalName Service, or one with no selector, can lead anywhere.
        is_local = _literal(host) or self._own_name(host)
        own = await self.own_addresses() if unlisted and is_local else ()
        allowed = [address for address in addresses if address not in unlisted or address in own]
        if allowed:
            return list(map(str, allowed))
        if reserved := next(filter(_is_reserved, addresses), None):
            leads = "is" if _literal(host) else f"leads to {reserved},"
            why = f"{leads} a loopback, link-local or metadata address, which no glob allows"
            raise self._refusal(host, why, entry=str(reserved))
        own_kind = f"a pod, or a Service with a selector, of the namespace {self.namespace}"
        raise self._refusal(host, f"is neither in externalHosts nor {own_kind}")

    async def _look_up(self, host: str, is_listed: bool) -> list[IpAddress]:
        # The operator's search list has its own namespace, where a short name must not be looked for.
        if own_name := self._own_name(host):
            try:
                return await look_up(own_name, shown=host)
            except UnreachableError:
                if not is_listed:
                    raise
        return await look_up(host, shown=host)

    def _own_name(self, host: str) -> str:
        """The cluster DNS name that this would be for a pod of the namespace, if it can be one."""
        labels = host.removesuffix(".").split(".")
        if _literal(host):
            return ""
        if len(labels) == 1:
            return f"{labels[0]}.{self.namespace}.svc"
        if labels[-1] == self.namespace and len(labels) <= 3:
            return f"{'.'.join(labels)}.svc"
        zones = (labels[start : start + 2] for start in (1, 2))
        return (
            host if any(zone in ([self.namespace, "svc"], [self.namespace, "pod"]) for zone in zones) else ""
        )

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
    lookup = asyncio.get_running_loop().run_in_executor(
        _LOOKUPS, socket.getaddrinfo, name, None, socket.AF_UNSPEC, socket.SOCK_STREAM
    )
    try:
        async with asyncio.timeout(_LOOKUP_PATIENCE):
            answers = await lookup
    except (OSError, UnicodeError):
        raise UnresolvedError(
            f"the name {shown} does not resolve; correct it, or add it to the DNS"
        ) from None
    return list(dict.fromkeys(filter(None, (_literal(str(answer[4][0])) for answer in answers))))


def _literal(host: str) -> IpAddress | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _is_reserved(address: IpAddress) -> bool:
    return any(address in network for network in _RESERVED)
