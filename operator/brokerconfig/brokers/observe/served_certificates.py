"""Asks each TLS listener which certificate it serves."""

import asyncio
import ssl
from collections.abc import Mapping, Sequence

from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.certificates import fingerprint
from brokerconfig.engines.observations import Report
from brokerconfig.engines.targets import Target

_PATIENCE = 5.0


async def read_certificates(
    cluster: Cluster, targets: Sequence[Target], reports: Mapping[str, Report]
) -> dict[str, dict[str, str]]:
    async def read(target: Target) -> tuple[str, dict[str, str]]:
        reloads = cluster.engine.reloads
        ports = reloads.tls_ports(reports[target.node.name]) if reloads else {}
        asked = (served_fingerprint(target.host, port, target.node.fqdn) for port in ports.values())
        served = zip(ports, await asyncio.gather(*asked), strict=True)
        return target.node.name, {listener: found for listener, found in served if found}

    return dict(await asyncio.gather(*(read(target) for target in targets if target.node.name in reports)))


async def served_fingerprint(host: str, port: int, server_name: str) -> str | None:
    """None if the listener shows no certificate. TLS is not verified, because no data is exchanged."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        async with asyncio.timeout(_PATIENCE):
            _, writer = await asyncio.open_connection(host, port, ssl=context, server_hostname=server_name)
    except OSError:
        return None
    session = writer.get_extra_info("ssl_object")
    certificate = session.getpeercert(binary_form=True) if session else None
    writer.transport.abort()
    return fingerprint(certificate) if certificate else None
