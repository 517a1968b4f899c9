"""Which empty volumes may be formatted, and what is said of a node that has lost its data.

Empty voters that form a majority elect one of themselves, and the others then drop their logs to follow it.
So fewer than a majority are ever formatted and not yet caught up, except at the first boot.
"""

from collections.abc import Sequence

from brokerconfig.api import names
from brokerconfig.api.problems import Event, whole
from brokerconfig.api.status import Reason
from brokerconfig.brokers.bootstrap import bootstrapping
from brokerconfig.engines.observations import HealthState
from brokerconfig.engines.volumes import render_permits
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.state.ledger import EmptyVolume, Ledger, digest
from brokerconfig.wording import some_of


def plan_volumes(draft: Draft) -> None:
    is_first_boot = not draft.ledger.booted
    if draft.ledger.volumes_unread:
        if not _are_all_new(draft):
            return
        draft.ledger.volumes_unread, draft.ledger.retention_unknown, is_first_boot = False, False, True
    for broker in draft.brokers:
        _follow(draft, broker, is_first_boot)
    _admit_voters(draft, [broker for broker in draft.brokers if broker.name in draft.bootstrap.members])


def permits(ledger: Ledger, pool: str) -> str:
    """The text of that pool's permits file; empty if it needs none."""
    tokens = {
        name: entry.empty_volume.token
        for name, entry in ledger.brokers.items()
        if entry.node.pool == pool and entry.empty_volume and entry.empty_volume.permitted
    }
    return render_permits(ledger.volumes_unread, tokens)


def _are_all_new(draft: Draft) -> bool:
    nodes = [broker.node for broker in draft.brokers]
    if isinstance(misfit := bootstrapping.from_volumes(draft.cluster, nodes, draft.ledger, draft.seen), str):
        draft.add_problem(Reason.VOLUME_MISMATCH, misfit)
        return False
    unheard = bootstrapping.unheard(draft.cluster, nodes, draft.ledger, draft.seen)
    if running := [
        broker.name
        for broker in draft.brokers
        if broker.name in unheard and broker.mounts and broker.pod and broker.pod.running
    ]:
        message = f"no node starts until the log of {some_of(running)} says what its volume holds"
        draft.add_problem(Reason.BROKER_UNREACHABLE, message)
    heard = filter(None, (broker.log.volume for broker in draft.brokers))
    return not unheard and all(volume.empty_token and not volume.cluster_id for volume in heard)


def _follow(draft: Draft, broker: Broker, is_first_boot: bool) -> None:
    entry, volume = broker.entry, broker.log.volume
    if volume is None:
        # A pod can be ready with no quorum, so after a lost majority only its peers can say that it joined.
        needs_peers = entry.empty_volume is not None and entry.empty_volume.approved
        if _is_up(broker) and (broker.health is not None or not needs_peers):
            entry.empty_volume = None
    elif volume.cluster_id not in ("", draft.bootstrap.cluster_id):
        message = (
            f"has a volume of the cluster {volume.cluster_id}, not of {draft.bootstrap.cluster_id}; give it "
            f"its own volume or an empty one, or to go by the volumes, {_start_afresh(draft)}"
        )
        draft.add_problem_for(broker, Reason.VOLUME_MISMATCH, message)
    elif not volume.empty_token:
        entry.empty_volume = None
    elif entry.empty_volume is None or entry.empty_volume.token != volume.empty_token:
        is_voter = broker.name in draft.bootstrap.members
        had_data = not is_first_boot and (is_voter or entry.fixed is not None or entry.good is not None)
        if had_data and entry.empty_volume is None:
            draft.events.append(
                Event("EmptyVolume", f"{broker.name} came back with an empty volume", warning=True)
            )
        permitted = is_first_boot or not is_voter
        entry.empty_volume = EmptyVolume(token=volume.empty_token, had_data=had_data, permitted=permitted)
    if entry.empty_volume and entry.empty_volume.had_data:
        draft.add_problem_for(broker, Reason.BROKER_UNREACHABLE, "came back with an empty volume")


def _admit_voters(draft: Draft, voters: Sequence[Broker]) -> None:
    empty = {voter.name: voter.entry.empty_volume for voter in voters if voter.entry.empty_volume}
    waiting = {name: volume for name, volume in empty.items() if not volume.permitted}
    if not waiting:
        return
    size = len(draft.bootstrap.members)
    majority = size // 2 + 1
    token = digest(sorted(volume.token for volume in waiting.values()))
    if len(empty) == size:
        message = (
            f"every voter came back with an empty volume ({some_of(empty)}), so they would found another "
            f"cluster; restore their volumes, or to start a new cluster, {_start_afresh(draft)}"
        )
        draft.add_problem(Reason.EMPTY_VOLUME, message, whole(empty))
        return
    if draft.cluster.manifest.annotations.get(names.FORMAT_ANNOTATION, "").strip() == token:
        for volume in waiting.values():
            volume.approved = True

    has_quorum = sum(_is_up(voter) for voter in voters if voter.name not in empty) >= majority
    room = majority - 1 - (len(empty) - len(waiting))
    for volume in [volume for volume in waiting.values() if has_quorum or volume.approved][: max(room, 0)]:
        volume.permitted = True
    if size - len(empty) < majority and not all(volume.approved for volume in waiting.values()):
        others = some_of(name for name in draft.bootstrap.members if name not in empty)
        message = (
            f"{some_of(empty)} came back empty, which leaves the quorum no majority; restore the volumes, or "
            f"to go on with only what is on {others}, annotate with {names.FORMAT_ANNOTATION}={token}"
        )
        draft.add_problem(Reason.EMPTY_VOLUME, message, whole(empty))


def _is_up(broker: Broker) -> bool:
    """Asks the broker's peers, or else Kubernetes, because the operator may not reach any broker."""
    if broker.pod is None or broker.pod.terminating or broker.log.volume:
        return False
    if broker.health is None:
        return broker.pod.ready and broker.report is None
    return broker.pod.running and not broker.has_state(HealthState.DOWN)


def _start_afresh(draft: Draft) -> str:
    return (
        "delete the BrokerCluster, run `kubectl delete secret,configmap -l "
        f"{names.CLUSTER_LABEL}={draft.cluster.name}` and apply it again"
    )
