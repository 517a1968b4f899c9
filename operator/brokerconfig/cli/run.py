"""`brokerconfig run`."""

import secrets
import socket
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from brokerconfig.api.names import SHARD_LABEL
from brokerconfig.cli.options import DNS_LABEL, name_parser, namespace_name
from brokerconfig.runtime.settings import Settings

LogLevel = Literal["debug", "info", "warning", "error"]

_object_name = name_parser(r"[a-z0-9]([-.a-z0-9]{0,200}[a-z0-9])?", "a Kubernetes name")
_shard_name = name_parser(DNS_LABEL, "one shard's name; use up to 63 of a-z, 0-9 and inner -")


def run(
    namespace: Annotated[
        str,
        Option(parser=namespace_name, metavar="NAME", help="Where the Lease and the TLS Secret are kept."),
    ] = "brokerconfig",
    name: Annotated[
        str,
        Option(
            "--name",
            parser=_object_name,
            metavar="NAME",
            help="The name of the Lease and of the ValidatingWebhookConfiguration.",
        ),
    ] = Settings.name,
    kubeconfig: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="Log in with this file, and not as the pod. Never implied."),
    ] = None,
    watch_namespace: Annotated[
        list[str] | None,
        Option(parser=namespace_name, metavar="NAME", help="Serve only this namespace. May be repeated."),
    ] = None,
    external_host: Annotated[
        list[str] | None,
        Option(metavar="GLOB", help="Let spec.external reach these hosts, or this network. May be repeated."),
    ] = None,
    token_directory: Annotated[
        Path | None, Option(file_okay=False, help="Offer each file NAMESPACE/NAME in it as a tokenFile.")
    ] = None,
    aws_namespace: Annotated[
        list[str] | None,
        Option(parser=namespace_name, metavar="NAME", help="Lend it our AWS identity. May be repeated."),
    ] = None,
    shard: Annotated[
        str | None,
        Option(
            parser=_shard_name,
            metavar="NAME",
            help=f"Reconcile only the clusters labelled {SHARD_LABEL}=NAME, and serve no admission.",
        ),
    ] = None,
    known_shard: Annotated[
        list[str] | None,
        Option(parser=_shard_name, metavar="NAME", help="Leave this shard its clusters. May be repeated."),
    ] = None,
    identity: Annotated[
        str | None, Option(help="This replica's name in the Lease. No two may share one.")
    ] = None,
    bind: Annotated[str | None, Option(help="Listen on this address, and not on all.")] = None,
    webhook_port: Annotated[int, Option(min=1, max=65535, help="For admission.")] = Settings.webhook_port,
    probe_port: Annotated[
        int, Option(min=1, max=65535, help="For /healthz, /readyz and /metrics.")
    ] = Settings.probe_port,
    tls_secret: Annotated[
        str | None,
        Option(
            parser=_object_name,
            metavar="NAME",
            help="Serve this Secret's certificate, and leave renewal and the caBundle to others.",
        ),
    ] = None,
    certificate_days: Annotated[
        float, Option(min=0.0001, max=3650, help="How long a certificate of our own lasts.")
    ] = Settings.certificate_days,
    lease_seconds: Annotated[
        int, Option(min=1, help="How long a dead leader is waited for.")
    ] = Settings.lease_seconds,
    watch_seconds: Annotated[
        int, Option(min=1, help="How often each watch is reopened.")
    ] = Settings.watch_seconds,
    drain_seconds: Annotated[
        float, Option(min=0, help="How long admission is still served after SIGTERM.")
    ] = Settings.drain_seconds,
    log_level: Annotated[LogLevel, Option(help="The least that is logged.")] = "info",
) -> None:
    """Run the operator."""
    if shard and known_shard:
        raise typer.BadParameter(
            "is for the main operator; leave it out with --shard", param_hint="--known-shard"
        )

    from brokerconfig.platforms.external.hosts import HostList
    from brokerconfig.runtime import process

    try:
        HostList.parse(external_host or ())
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--external-host") from None
    settings = Settings(
        namespace=namespace,
        name=name,
        kubeconfig=kubeconfig,
        watch_namespaces=tuple(sorted(set(watch_namespace or ()))),
        external_hosts=tuple(external_host or ()),
        token_directory=token_directory,
        aws_namespaces=tuple(aws_namespace or ()),
        shard=shard or "",
        known_shards=tuple(known_shard or ()),
        identity=identity or f"{socket.gethostname()}-{secrets.token_hex(4)}",
        bind=bind,
        webhook_port=webhook_port,
        probe_port=probe_port,
        tls_secret=tls_secret,
        certificate_days=certificate_days,
        lease_seconds=lease_seconds,
        watch_seconds=watch_seconds,
        drain_seconds=drain_seconds,
        log_level=log_level,
    )
    process.run(settings)
