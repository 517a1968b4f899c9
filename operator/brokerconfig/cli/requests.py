"""`brokerconfig approve`, `restart`, `retry` and `rotate`: each sets one annotation."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from brokerconfig.api import names
from brokerconfig.cli import printing
from brokerconfig.cli.options import (
    FAILS,
    ClusterName,
    Context,
    Format,
    Kubeconfig,
    Namespace,
    Output,
    give_up,
    object_reference,
    user_name,
)
from brokerconfig.wording import some_of

if TYPE_CHECKING:
    from brokerconfig.api.base import Manifest
    from brokerconfig.cli.connection import KubeConnection

_MOST_COMMANDS = 20

Decision = tuple[str | None, str]
"""The annotation's value, empty to remove it or None to leave it; and what to tell the user."""


def approve(
    name: Annotated[
        str,
        Argument(
            metavar="NAME",
            help="The BrokerCluster, or brokeruser/NAME; with --discard, also queuepolicy/NAME or "
            "brokeroverride/NAME.",
        ),
    ],
    discard: Annotated[
        bool, Option("--discard", help="Approve the held change that would delete messages, and no restart.")
    ] = False,
    token: Annotated[
        str | None,
        Option(metavar="HASH", help="For a discard or a BrokerUser: approve only if this is its token."),
    ] = None,
    revision: Annotated[
        str | None, Option(metavar="HASH", help="Approve only if this is the revision that waits.")
    ] = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = "text",
) -> None:
    """Approve the restarts that wait, a held discard, or a BrokerUser's held ACLs; and no later ones."""
    kind, name = object_reference(name)
    if kind == "BrokerUser":
        if discard or revision:
            give_up("a BrokerUser has only ACLs to approve, so leave out --discard and --revision")
        decision = partial(_approve_lock_out, token)
        annotate(name, names.APPROVE_ANNOTATION, decision, namespace, context, kubeconfig, output, kind)
        return
    if not discard and (token or kind != "BrokerCluster"):
        give_up("add --discard, since only a BrokerCluster has restarts to approve, and those have no token")
    if discard and revision:
        give_up("--revision is for restarts; with --discard, use --token")
    if discard:
        decision = partial(_approve_discard, token)
        annotate(name, names.DISCARD_ANNOTATION, decision, namespace, context, kubeconfig, output, kind)
        return

    def decide(cluster: "Manifest") -> Decision:
        applied = cluster.condition("Applied")
        is_awaited = applied.get("reason") == "AwaitingApproval"
        current = _current_status(cluster).get("revision")
        if not current:
            give_up(f"{name} has no revision to approve; see `brokerconfig status {name}`", FAILS)
        if revision not in (None, current):
            give_up(f"the revision of {name} is {current}, not {revision}; look at it again", FAILS)
        also = "; it also covers the levels in spec.features" if cluster.spec.get("features") else ""
        if is_awaited and (cluster.spec.get("external") or not cluster.is_true("RestartPending")):
            return current, f"revision {current} is approved{also}"
        _require_pools(cluster)
        if not cluster.is_true("RestartPending"):
            return None, "no restart is pending, so there is nothing to approve"
        restarts = cluster.condition("RestartPending")["message"]
        return current, f"revision {current} is approved: {restarts}{also}"

    annotate(name, names.APPROVE_ANNOTATION, decide, namespace, context, kubeconfig, output)


def _require_pools(cluster: "Manifest") -> None:
    if cluster.spec.get("external"):
        give_up(f"{cluster.name} is external, so only whoever runs its brokers can restart them", FAILS)


def _current_status(manifest: "Manifest") -> Mapping[str, Any]:
    if manifest.status.get("observedGeneration") != manifest.generation:
        give_up(f"the operator has not seen the latest spec of {manifest.name} yet; try again shortly", FAILS)
    return manifest.status


def _approve_discard(expected: str | None, manifest: "Manifest") -> Decision:
    name = manifest.name
    if not (held := _current_status(manifest).get("discard")):
        if manifest.condition("Stalled").get("reason") == "WouldDiscard":
            cluster = manifest.cluster_name or name
            give_up(
                f"another object has the token of this discard; see `brokerconfig status {cluster}`", FAILS
            )
        return None, "no discard is held, so there is nothing to approve"
    if expected not in (None, held["token"]):
        give_up(f"the token of {name} is {held['token']}, not {expected}; look at it again", FAILS)
    unread = f", unread by {some_of(held['groups'])}" if held["groups"] else ""
    count = f"up to {held['messages']:,} " if held["messages"] else ""
    cost = f"{count}messages of {some_of(held['queues'])}{unread}"
    # A roll may still need an earlier token.
    earlier = manifest.discard_annotation
    tokens = [earlier, held["token"]] if earlier and manifest.is_true("RestartPending") else [held["token"]]
    return ",".join(tokens), f"discard {held['token']} is approved: {cost}"


def _approve_lock_out(expected: str | None, user: "Manifest") -> Decision:
    if not (held := _current_status(user).get("lockOut")):
        stall = user.condition("Stalled")
        if stall.get("reason") == "WouldLockOut":
            give_up(f"no approval lets the ACLs of {user.name} through: {stall['message']}", FAILS)
        return None, "no ACL is held, so there is nothing to approve"
    if expected not in (None, held["token"]):
        give_up(f"the token of {user.name} is {held['token']}, not {expected}; look at it again", FAILS)
    closed = some_of(held["resources"], len(held["resources"]))
    return held["token"], f"{held['token']} is approved: clients with no ACL of their own lose {closed}"


def rotate(
    name: Annotated[str, Argument(parser=user_name, metavar="NAME", help="The BrokerUser.")],
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = "text",
) -> None:
    """Give a BrokerUser's Secret a new login. The earlier one works until its overlap ends."""
    from brokerconfig.api.user import Rotation

    def decide(user: "Manifest") -> Decision:
        if (user.spec.get("authentication") or {}).get("type") == "External":
            give_up(f"{name} is External, so it has no password to rotate", FAILS)
        if user.is_true("Stalled") and not user.status.get("username"):
            give_up(f"{name} has no login yet: {user.condition('Stalled')['message']}", FAILS)
        if previous := user.status.get("previousUsername"):
            ends = user.status.get("overlapEndsAt")
            return new_token(), f"a rotation is requested, and waits until {previous} is removed at {ends}"
        overlap = (user.spec.get("rotation") or {}).get("overlap") or Rotation().overlap
        message = f"a rotation is requested; the present login then works for another {overlap}"
        if user.is_true("Stalled"):
            message += f". The BrokerUser is stalled with {user.condition('Stalled')['reason']}"
        return new_token(), message

    annotate(name, names.ROTATE_ANNOTATION, decide, namespace, context, kubeconfig, output, "BrokerUser")


def restart(
    name: ClusterName,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = "text",
) -> None:
    """Restart every broker, one safe step at a time."""

    def decide(cluster: "Manifest") -> Decision:
        _require_pools(cluster)
        return new_token(), requested("a restart", cluster)

    annotate(name, names.RESTART_ANNOTATION, decide, namespace, context, kubeconfig, output)


def requested(operation: str, cluster: "Manifest") -> str:
    rollout = cluster.spec.get("rollout") or {}
    waits = ["approval"] if rollout.get("approval") == "Manual" else []
    waits += ["a window"] if rollout.get("windows") else []
    return f"{operation} is requested{', and waits for ' if waits else ''}{' and '.join(waits)}"


def retry(
    name: Annotated[
        str,
        Argument(
            metavar="NAME",
            help="The BrokerCluster; for a contested value, also queuepolicy/NAME, brokeroverride/NAME or "
            "brokeruser/NAME.",
        ),
    ],
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    output: Output = "text",
) -> None:
    """Try once more what was rolled back, shadowed or contested."""
    kind, name = object_reference(name)

    def decide(manifest: "Manifest") -> Decision:
        if manifest.condition("Drifted").get("reason") == "Contested":
            return new_token(), "a retry is requested, so what is contested is repaired again"
        if kind != "BrokerCluster":
            cluster = f"`brokerconfig retry {manifest.cluster_name}`"
            return None, f"nothing of it is contested; for what was rolled back or shadowed, run {cluster}"
        remark = "" if manifest.is_true("Stalled") else ", though the BrokerCluster itself is not stalled"
        return new_token(), f"a retry is requested{remark}"

    annotate(name, names.RETRY_ANNOTATION, decide, namespace, context, kubeconfig, output, kind)


def annotate(
    name: str,
    annotation: str,
    decide: Callable[["Manifest"], Decision],
    namespace: str | None,
    context: str | None,
    kubeconfig: Path | None,
    output: Format,
    kind: str = "BrokerCluster",
) -> None:
    from brokerconfig.api.base import Manifest
    from brokerconfig.cli.connection import with_cluster
    from brokerconfig.kube.cache import WATCHED
    from brokerconfig.kube.resources import BROKER_CLUSTERS

    resource = next(found for found in WATCHED if found.kind == kind)

    async def work(connection: "KubeConnection") -> None:
        manifest = Manifest.of(await connection.named(resource, name))
        if resource == BROKER_CLUSTERS and annotation == names.DISCARD_ANNOTATION:
            await _point_to_held_siblings(connection, manifest)
        value, message = decide(manifest)
        if value is not None:
            patch = {"metadata": {"annotations": {annotation: value or None}}}
            await connection.client.patch(resource, connection.namespace, name, patch)
            message += "; nothing happens while spec.suspend is true" if manifest.spec.get("suspend") else ""
        if output == "json":
            cluster = manifest.cluster_name or name
            place = {"cluster": cluster, "object": f"{kind}/{name}", "namespace": connection.namespace}
            printing.show_json({**place, "annotation": annotation, "value": value, "message": message})
        else:
            printing.show([[(f"{kind} {connection.namespace}/{name}", "bold"), f": {message}"]])

    with_cluster(kubeconfig, context, namespace, work)


async def _point_to_held_siblings(connection: "KubeConnection", cluster: "Manifest") -> None:
    """A cluster's token approves nothing that an override or a policy holds."""
    from brokerconfig.cli.siblings import approve_command, siblings_of

    if _current_status(cluster).get("discard"):
        return
    siblings, name = await siblings_of(connection, cluster), cluster.name
    if commands := [approve_command(sibling) for sibling in siblings["notApplied"] if sibling["discard"]]:
        more = len(commands) - _MOST_COMMANDS
        lines = [*commands[:_MOST_COMMANDS], *([f"and {more} more"] if more > 0 else [])]
        lead = f"{name} itself holds no discard; `brokerconfig status {name}` tells what these would delete:"
        give_up("\n  ".join([lead, *lines]), FAILS)


def new_token() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
