"""`brokerconfig import`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from brokerconfig.cli.options import (
    DNS_NAME,
    FAILS,
    WRONG_CALL,
    Bootstrap,
    CommandConfig,
    Context,
    Kubeconfig,
    Namespace,
    engine_named,
    give_up,
    name_parser,
)

if TYPE_CHECKING:
    from brokerconfig.engines.interface import Engine
    from brokerconfig.importing.assembling import ImportOutcome, ImportRequest

ImportFormat = Literal["text", "yaml", "json", "values"]
Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]

object_name = name_parser(
    DNS_NAME, "a name; use lower-case letters, digits and '-'", r"sts|statefulsets?(\.apps)?|secrets?"
)


def _secret_option(help: str) -> Any:
    return Option(parser=object_name, metavar="NAME", help=help)


def import_(
    files: Annotated[
        list[Path] | None,
        Argument(
            exists=True,
            dir_okay=False,
            allow_dash=True,
            metavar="[FILE]...",
            help="The files of one cluster.",
        ),
    ] = None,
    bootstrap: Bootstrap = None,
    command_config: CommandConfig = None,
    engine: Annotated[
        str, Option(metavar="NAME", help="The kind of broker. With --bootstrap, Kafka by default.")
    ] = "",
    cluster_id: Annotated[
        str, Option(metavar="ID", help="With --bootstrap: the cluster to read, where an address has several.")
    ] = "",
    patterns: Annotated[
        bool, Option(help="With --bootstrap: fold the settings that queues share into patterns.")
    ] = True,
    statefulset: Annotated[
        list[str] | None,
        Option(parser=object_name, metavar="NAME", help="Read running brokers instead; once for each pool."),
    ] = None,
    name: Annotated[
        str | None, Option("--name", parser=object_name, metavar="NAME", help="The BrokerCluster's name.")
    ] = None,
    version: Annotated[
        str,
        Option("--version", metavar="VERSION", help="The brokers'. By default the source's, or the newest."),
    ] = "",
    allow_unknown_key: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Keep these keys, such as a plugin's. May be repeated.")
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Exit 1 if a key is left out.")] = False,
    port: Annotated[int | None, Option(min=1, max=65535, help="The pods' port for admin calls.")] = None,
    ca_secret: Annotated[str | None, _secret_option("For TLS: a Secret with ca.crt.")] = None,
    client_secret: Annotated[str | None, _secret_option("A Secret with tls.crt and tls.key.")] = None,
    auth_secret: Annotated[str | None, _secret_option("A Secret with username and password.")] = None,
    auth_mechanism: Annotated[Mechanism, Option(help="How to log in with that.")] = "PLAIN",
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Annotated[
        ImportFormat, Option("--output", "-o", help="The form of the output; values are for our Kafka chart.")
    ] = "text",
) -> None:
    """Write resources from a cluster's address, from its pods, or from brokers' own files.

    They go to standard output, and a report to standard error. No password is printed.
    """
    is_by_address = bootstrap is not None or command_config is not None
    if is_by_address + bool(files) + bool(statefulset) != 1:
        give_up("give one of --bootstrap, --statefulset and files")
    if output == "values" and not statefulset:
        give_up("-o values takes over running brokers, so it needs --statefulset")
    if is_by_address:
        if port or ca_secret or client_secret or auth_secret:
            give_up("with --bootstrap, the port is in the address, and TLS and the login in --command-config")
        if allow_unknown_key:
            give_up("with --bootstrap only live keys are imported, so leave out --allow-unknown-key")
        from brokerconfig.cli.import_by_address import import_by_address
        from brokerconfig.importing.external import ExternalRequest

        found = _engine_for(engine, version)
        wanted = ExternalRequest(name or found.name, namespace, version, cluster_id, patterns)
        has_gaps = import_by_address(found, bootstrap, command_config, wanted, as_json=output == "json")
        raise typer.Exit(FAILS if strict and has_gaps else 0)

    from brokerconfig.cli import import_report
    from brokerconfig.engines.importing import CannotImportError, Fate
    from brokerconfig.importing.assembling import ImportRequest, pool_version
    from brokerconfig.importing.files import import_files

    if cluster_id or not patterns:
        give_up("--cluster-id and --no-patterns need --bootstrap")
    if client_secret and not ca_secret:
        give_up("--client-secret needs --ca-secret")
    found = _engine_for(engine or give_up("name the kind of broker with --engine"), version)
    if version and not pool_version(found, version):
        choices = ", ".join(other for other in found.versions if pool_version(found, other))
        give_up(f"{found.name} {version} can only be imported with --bootstrap; use one of {choices}")
    tls = {"caSecretRef": ca_secret, "clientSecretRef": client_secret}
    admin = {
        "port": port,
        "tls": {field: {"name": secret} for field, secret in tls.items() if secret},
        "auth": auth_secret and {"mechanism": auth_mechanism, "secretRef": {"name": auth_secret}},
    }
    given = {field: value for field, value in admin.items() if value}
    request = ImportRequest(found, name or "", version, namespace, allow_unknown_key or (), given)
    try:
        if statefulset:
            outcome = _from_cluster(request, statefulset, kubeconfig, context, output == "values")
        else:
            outcome = import_files(request, [str(file) for file in files or ()], datetime.now(UTC))
    except CannotImportError as error:
        import_report.show_failure(error, as_json=output == "json")
        raise typer.Exit(WRONG_CALL if statefulset else FAILS) from None
    import_report.show(outcome, as_json=output == "json")
    if output == "values" and any(problem.fails for problem in outcome.warnings):
        raise typer.Exit(FAILS)
    if strict and any(entry.fate is Fate.REJECTED for entry in outcome.entries):
        raise typer.Exit(FAILS)


def _engine_for(name: str, version: str) -> "Engine":
    from brokerconfig.importing.assembling import known_version

    engine = engine_named(name)
    if version and not known_version(engine, version):
        give_up(f"there is no catalog for {engine.name} {version}; use one of {', '.join(engine.versions)}")
    return engine


def _from_cluster(
    request: "ImportRequest",
    stateful_sets: list[str],
    kubeconfig: Path | None,
    context: str | None,
    as_values: bool,
) -> "ImportOutcome":
    from dataclasses import replace

    from brokerconfig.cli.connection import KubeConnection, with_cluster
    from brokerconfig.importing.running import import_running

    async def read(connection: KubeConnection) -> "ImportOutcome":
        placed = replace(request, namespace=connection.namespace)
        return await import_running(connection.client, placed, stateful_sets, datetime.now(UTC), as_values)

    return with_cluster(kubeconfig, context, request.namespace, read, "or import the brokers' files")
