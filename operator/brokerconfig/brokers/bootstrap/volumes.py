"""Which empty volumes may be formatted, and what is said of a node that has lost its data.

Empty voters that form a majority elect one of themselves, and the others then drop their logs to follow it.
So fewer than a majority are ever formatted and not yet caught up, except at the first boot.

In a dynamic quorum only the first boot writes voters to a volume. A node that is formatted later cannot stand
for election, and has no vote until operations/quorum gives it one.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from brokerconfig.api import names
from brokerconfig.api.problems import Event, Problem, whole
from brokerconfig.api.status import Reason
from brokerconfig.brokers.bootstrap import bootstrapping, catching_up
from brokerconfig.engines.observations import HealthState
from brokerconfig.engines.quorums import QuorumRules
from brokerconfig.engines.volumes import render_options, render_permits
from brokerconfig.members.view import Broker, ClusterView, ComparedView, Notice
from brokerconfig.state.ledger import EmptyVolume, Ledger, digest
from brokerconfig.wording import some_of


def plan_volumes(view: ComparedView) -> tuple[ComparedView, list[Notice]]:
    is_first_boot, notices = not view.ledger.booted or view.ledger.volumes_unread, list[Notice]()
    if view.ledger.volumes_unread:
        are_all_new, problems = _are_all_new(view)
        if not are_all_new:
            return view, [*problems]
        view = view.with_ledger(replace(view.ledger, volumes_unread=False, retention_unknown=False))
    empty = {}
    for broker in view.brokers:
        empty[broker.name], said = _follow(view, broker, is_first_boot)
        notices += said
        if (volume := empty[broker.name]) and volume.had_data:
            notices.append(broker.problem(Reason.BROKER_UNREACHABLE, "came back with an empty volume"))
    voters = {name: volume for name, volume in empty.items() if volume and name in _voters(view)}
    admitted, problems = _admit_voters(view, voters)
    entries = (
        replace(broker.entry, empty_volume=admitted.get(broker.name, empty[broker.name]))
        for broker in view.brokers
        if empty[broker.name] or broker.entry.empty_volume
    )
    view, said = catching_up.follow(_with_lost_votes(view.with_entries(entries)))
    return view, [*notices, *problems, *said]


def permits(ledger: Ledger, pool: str) -> str:
    """The text of that pool's permits file; empty if it needs none."""
    permitted = {
        name: entry.empty_volume
        for name, entry in ledger.brokers.items()
        if entry.node.pool == pool and entry.empty_volume and entry.empty_volume.permitted
    }
    text = render_permits(ledger.volumes_unread, {name: volume.token for name, volume in permitted.items()})
    for name, volume in sorted(permitted.items()):
        text += render_options(name, volume.token, founders=volume.founders, directory=volume.directory)
    return text


def _voters(view: ClusterView) -> Collection[str]:
    """The bootstrap's members may include a node that has no vote yet."""
    return view.ledger.voters.keys() or view.bootstrap.members


def _dynamic_quorum(view: ClusterView) -> QuorumRules | None:
    rules = view.cluster.engine.quorum
    return rules if rules and rules.is_dynamic(view.bootstrap) else None


def _with_lost_votes(view: ComparedView) -> ComparedView:
    voters = dict(view.ledger.voters)
    for name, voter in voters.items():
        volume = view.ledger.brokers[name].empty_volume if name in view.ledger.brokers else None
        if volume and volume.permitted and volume.had_data:
            voters[name] = replace(voter, lost=volume.directory is None)
    return view.with_ledger(replace(view.ledger, voters=voters))


def _are_all_new(view: ClusterView) -> tuple[bool, list[Problem]]:
    nodes = [broker.node for broker in view.brokers]
    if isinstance(misfit := bootstrapping.from_volumes(view.cluster, nodes, view.ledger, view.seen), str):
        return False, [Problem(Reason.VOLUME_MISMATCH, misfit)]
    unheard = bootstrapping.unheard(view.cluster, nodes, view.ledger, view.seen)
    mounting = (broker for broker in view.brokers if broker.name in unheard and broker.mounts)
    if running := [broker.name for broker in mounting if broker.pod and broker.pod.running]:
        message = f"no node starts until the log of {some_of(running)} says what its volume holds"
        return False, [Problem(Reason.BROKER_UNREACHABLE, message)]
    heard = filter(None, (broker.log.volume for broker in view.brokers))
    return not unheard and all(volume.empty_token and not volume.cluster_id for volume in heard), []


def _follow(
    view: ClusterView, broker: Broker, is_first_boot: bool
) -> tuple[EmptyVolume | None, list[Notice]]:
    entry, known, volume = broker.entry, broker.entry.empty_volume, broker.log.volume
    if volume is None:
        # A pod can be ready with no quorum, so after a lost majority only its peers can say that it joined.
        needs_peers = known is not None and known.approved
        return None if _is_up(broker) and (broker.health is not None or not needs_peers) else known, []
    if volume.cluster_id not in ("", view.bootstrap.cluster_id):
        message = (
            f"has a volume of the cluster {volume.cluster_id}, not of {view.bootstrap.cluster_id}; give it "
            f"its own volume or an empty one, or to go by the volumes, {_start_afresh(view)}"
        )
        return known, [broker.problem(Reason.VOLUME_MISMATCH, message)]
    if not volume.empty_token:
        return None, []
    if known and known.token == volume.empty_token:
        return known, []
    is_voter = broker.name in _voters(view)
    had_data = not is_first_boot and (is_voter or entry.fixed is not None or entry.good is not None)
    found = EmptyVolume(token=volume.empty_token, had_data=had_data, permitted=is_first_boot or not is_voter)
    if is_first_boot and is_voter and (rules := _dynamic_quorum(view)):
        nodes = [known.node for known in view.ledger.brokers.values()]
        found = replace(found, founders=rules.founders(view.bootstrap, nodes))
    event = Event("EmptyVolume", f"{broker.name} came back with an empty volume", warning=True)
    return found, [event] if had_data and known is None else []


def _admit_voters(
    view: ClusterView, empty: Mapping[str, EmptyVolume]
) -> tuple[dict[str, EmptyVolume], list[Problem]]:
    """Returns the volumes that waited for their permit, some of which may now have it."""
    waiting = {name: volume for name, volume in empty.items() if not volume.permitted}
    if not waiting:
        return {}, []
    members, rules = _voters(view), _dynamic_quorum(view)
    # These have a new volume, which has no vote.
    lost = [name for name, voter in view.ledger.voters.items() if voter.lost and name not in empty]
    if len(empty) == len(members):
        message = (
            f"every voter came back with an empty volume ({some_of(empty)}), so they would found another "
            f"cluster; restore their volumes, or to start a new cluster, {_start_afresh(view)}"
        )
        return {}, [Problem(Reason.EMPTY_VOLUME, message, whole(empty))]
    token = digest(sorted(volume.token for volume in waiting.values()))
    if view.cluster.manifest.annotations.get(names.FORMAT_ANNOTATION, "").strip() == token:
        waiting = {name: replace(volume, approved=True) for name, volume in waiting.items()}
    majority, others = len(members) // 2 + 1, [name for name in members if name not in (*empty, *lost)]
    has_quorum = sum(_is_up(broker) for broker in view.brokers if broker.name in others) >= majority
    room = len(waiting) if rules else majority - 1 - (len(empty) - len(waiting))
    for name in [name for name, volume in waiting.items() if has_quorum or volume.approved][: max(room, 0)]:
        directory = _old_directory(view, rules, name) if rules and not has_quorum else None
        waiting[name] = replace(waiting[name], permitted=True, directory=directory)
    if len(others) >= majority or all(volume.approved for volume in waiting.values()):
        return waiting, []
    message = (
        f"{some_of([*lost, *empty])} came back empty, which leaves the quorum no majority; restore the "
        f"volumes, or to go on with only what is on {some_of(others)}, annotate with "
        f"{names.FORMAT_ANNOTATION}={token}"
    )
    if not others:
        message = (
            f"no voter has the volume that it voted with ({some_of(members)}); restore their volumes, or to "
            f"start a new cluster, {_start_afresh(view)}"
        )
    return waiting if others else {}, [Problem(Reason.EMPTY_VOLUME, message, whole(empty))]


def _old_directory(view: ClusterView, rules: QuorumRules, name: str) -> str:
    """With no leader the voters cannot change, so the new volume takes the place of the old one."""
    voter = view.ledger.voters.get(name)
    return voter.directory if voter else rules.first_directory(view.bootstrap, view.broker(name).node)


def _is_up(broker: Broker) -> bool:
    """Asks the broker's peers, or else Kubernetes, because the operator may not reach any broker."""
    if (pod := broker.active_pod) is None or broker.log.volume:
        return False
    if broker.health is None:
        return pod.ready and broker.report is None
    return pod.running and not broker.has_state(HealthState.DOWN)


def _start_afresh(view: ClusterView) -> str:
    return (
        "delete the BrokerCluster, run `kubectl delete secret,configmap -l "
        f"{names.CLUSTER_LABEL}={view.cluster.name}` and apply it again"
    )
