"""`brokerconfig override`: creates a BrokerOverride that expires, and waits for its result."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from brokerconfig.api import names
from brokerconfig.cli import printing
from brokerconfig.cli.options import (
    DNS_NAME,
    FAILS,
    ClusterName,
    Context,
    Format,
    Kubeconfig,
    Namespace,
    Output,
    give_up,
    name_parser,
)

if TYPE_CHECKING:
    from brokerconfig.api.base import Manifest
    from brokerconfig.cli.connection import KubeConnection
    from brokerconfig.kube.resources import Json

_WAIT_SECONDS = 60
_DENIALS = (400, 422)
_MISTAKES = ("InvalidConfig", "TargetNotFound", "Rejected", "Unsupported")
"""Waiting would not help, and the override would stall `brokerconfig status` until it expires."""


def override(
    cluster: ClusterName,
    settings: Annotated[
        list[str], Argument(metavar="KEY=VALUE...", help="Live keys, by the engine's names.")
    ],
    lifetime: Annotated[str, Option("--for", metavar="TIME", help="How long they last, such as 30m or 2h.")],
    broker: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this broker: a pod, or an external broker's id.")
    ] = None,
    pool: Annotated[list[str] | None, Option(metavar="NAME", help="Only this pool's brokers.")] = None,
    queue: Annotated[
        list[str] | None, Option("--queue", "--topic", metavar="NAME", help="The keys are this queue's.")
    ] = None,
    name: Annotated[
        str | None,
        Option(
            "--name",
            parser=name_parser(DNS_NAME, "a name for an object; use a-z, 0-9, - and ."),
            metavar="NAME",
            help="By default the cluster's name and the time.",
        ),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only print it. Needs no cluster.")] = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = "text",
) -> None:
    """Set keys on brokers or queues for a while. --broker, --pool and --queue may be repeated."""
    from brokerconfig.api.durations import parse_lifetime
    from brokerconfig.manifests.writing import as_yaml

    try:
        parse_lifetime(lifetime)
    except ValueError as error:
        give_up(f"--for: {error}")
    name = name or f"{cluster[:230].rstrip('.-')}-{datetime.now(UTC):%m%d-%H%M%S}"
    body: Json = {
        "apiVersion": f"{names.GROUP}/{names.VERSION}",
        "kind": "BrokerOverride",
        "metadata": {"name": name, **({"namespace": namespace} if namespace else {})},
        "spec": {
            "clusterRef": {"name": cluster},
            "target": _target(brokers=broker, pools=pool, queues=queue),
            "expiresAfter": lifetime.strip(),
            "config": _config(settings),
        },
    }
    if dry_run:
        if output == "json":
            printing.show_json(body)
        else:
            typer.echo(f"{as_yaml([body])}  # priority: 1   # to beat another override of these keys")
        return

    from brokerconfig.cli.connection import with_cluster

    async def work(connection: "KubeConnection") -> int:
        _name_brokers(body["spec"]["target"], await connection.cluster(cluster))
        return await _report(connection, await _settled(connection, await _create(connection, body)), output)

    raise typer.Exit(with_cluster(kubeconfig, context, namespace, work))


def _target(**options: Sequence[str] | None) -> "Json":
    given = {
        field: list(dict.fromkeys(name.strip() for text in texts for name in text.split(",")))
        for field, texts in options.items()
        if texts
    }
    if len(given) > 1:
        give_up("an override has one kind of target, so give only one of --broker, --pool and --queue")
    for field, targets in given.items():
        if "" in targets:
            give_up(f"--{field.removesuffix('s')}: a name is empty")
    return given or {"all": True}


def _name_brokers(target: "Json", cluster: "Json") -> None:
    """`status` shows each pod's broker id too, and Kafka's own tools know only that."""
    brokers = (cluster.get("status") or {}).get("brokers") or ()
    pods = {str(broker["id"]): broker["name"] for broker in brokers if "id" in broker}
    # RocketMQ's ids repeat from group to group.
    if "brokers" in target and len(pods) == len(brokers):
        target["brokers"] = [pods.get(name, name) for name in target["brokers"]]


def _config(settings: Sequence[str]) -> dict[str, str]:
    config: dict[str, str] = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not (key and equals):
            give_up(f"{setting!r} is not KEY=VALUE; write it with no spaces, as in num.io.threads=16")
        if config.setdefault(key, value) != value:
            give_up(f"{key} is given twice, with different values; keep one")
    return config


async def _create(connection: "KubeConnection", body: "Json") -> "Json":
    """The new override outranks those that exist, so that the latest command counts."""
    from brokerconfig.kube.errors import Conflict, KubeError
    from brokerconfig.kube.resources import BROKER_OVERRIDES

    client, spec = connection.client, body["spec"]
    others = [other["spec"] for other in await client.list(BROKER_OVERRIDES, connection.namespace)]
    if ranks := [other.get("priority", 0) for other in others if other["clusterRef"] == spec["clusterRef"]]:
        spec = {**spec, "priority": max(ranks) + 1}
    try:
        return await client.create(BROKER_OVERRIDES, connection.namespace, {**body, "spec": spec})
    except KubeError as error:
        if error.status in _DENIALS:
            give_up(str(error).rpartition("denied the request: ")[2], FAILS)
        if isinstance(error, Conflict):
            name = body["metadata"]["name"]
            give_up(
                f"BrokerOverride {name} exists; give another --name, or none, and the new one will beat it"
            )
        raise


async def _settled(connection: "KubeConnection", body: "Json") -> "Manifest":
    """Once the operator has stopped working on it, or has taken too long."""
    import time

    from brokerconfig.api.base import Manifest
    from brokerconfig.api.conditions import is_observed
    from brokerconfig.kube.resources import BROKER_OVERRIDES

    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        manifest, left = Manifest.of(body), int(deadline - time.monotonic())
        if left <= 0 or (is_observed(manifest) and not manifest.is_true("Reconciling")):
            return manifest
        await connection.client.wait_for_change(
            BROKER_OVERRIDES, manifest.namespace, manifest.name, body, left
        )
        body = await connection.named(BROKER_OVERRIDES, manifest.name)


async def _report(connection: "KubeConnection", manifest: "Manifest", output: Format) -> int:
    from brokerconfig.kube.resources import BROKER_OVERRIDES

    ready, place = manifest.condition("Ready"), f"{manifest.name} -n {manifest.namespace}"
    reason, message = ready.get("reason", "Unseen"), ready.get("message", "the operator has not seen it yet")
    if reason in _MISTAKES:
        await connection.client.delete(BROKER_OVERRIDES, manifest.namespace, manifest.name)
        give_up(f"{message.removesuffix(' (it is left out)')}\nThe override was deleted again.", FAILS)
    is_applied, expiry = manifest.is_true("Applied"), manifest.status.get("expiresAt")
    if output == "json":
        identity = {"object": f"BrokerOverride/{manifest.name}", "namespace": manifest.namespace}
        printing.show_json({**identity, "reason": reason, "message": message, "expiresAt": expiry})
        return 0 if is_applied else FAILS
    lines: list[printing.Line] = [
        [(f"BrokerOverride {manifest.id}", "bold"), f": {message if is_applied else f'{reason}: {message}'}"]
    ]
    delete = f"kubectl delete brokeroverride {place}"
    ends = "ended" if reason == "Expired" else "ends"
    lines.append([f"  It {ends} after {manifest.spec['expiresAfter']}{f', at {expiry}' if expiry else ''}."])
    if is_applied:
        lines.append([f"  To end it sooner: {delete}"])
    elif reason != "Expired":
        lines.append(
            [f"  It stays, and is applied if that becomes possible by then. If it was a slip: {delete}"]
        )
    if manifest.status.get("discard"):
        lines.append([f"  To delete those messages: brokerconfig approve --discard brokeroverride/{place}"])
    printing.show(lines)
    return 0 if is_applied else FAILS
