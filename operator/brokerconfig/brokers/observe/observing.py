"""Asks the brokers, and reads the logs of those that do not start."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from brokerconfig.brokers.observe.served_certificates import read_certificates
from brokerconfig.brokers.observe.snapshots import Snapshot
from brokerconfig.brokers.observe.withheld import withheld_logins
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.interface import Admin
from brokerconfig.engines.observations import Health, HealthState, LogReading, Report, UnreachableError
from brokerconfig.engines.targets import Target
from brokerconfig.engines.volumes import read_volume
from brokerconfig.kube.errors import KubeError
from brokerconfig.members.observation import Observation
from brokerconfig.platforms.interface import Workloads
from brokerconfig.platforms.topology import Pod
from brokerconfig.state.ledger import TrialState

_LOG_LINES = 200
# A broker that copies nothing may be unable to resolve its leaders' names. Only its log shows that.
_IDLE_TOO_LONG = timedelta(seconds=10)


async def observe(
    workloads: Workloads,
    admin: Admin,
    cluster: Cluster,
    snapshot: Snapshot,
    targets: Sequence[Target],
    now: datetime,
    uncached: bool,
) -> Observation:
    ledger = snapshot.stored.ledger
    answers = await admin.read(targets, cluster.catalog, snapshot.cluster_id)
    reports = {name: answer for name, answer in answers.items() if isinstance(answer, Report)}
    if cluster.is_external:
        reports = {name: as_external(report) for name, report in reports.items()}
    # Read health after the reports, so that a broker's health is never older than its report.
    nodes = snapshot.topology.nodes(cluster)
    health = await admin.health(nodes, uncached) if reports else Health(problem="no broker answers")

    logs = {}
    for name, pod in snapshot.pods.items():
        entry, member = ledger.brokers.get(name), health.members.get(name)
        is_up = name in reports and member is not None and member.state is not HealthState.DOWN
        # A pod with no probe is ready at once, even while its start script waits.
        is_unproven = entry and (entry.restart or not entry.good or not pod.ready or name not in reports)
        is_starting = pod.running and not is_up and is_unproven
        is_idle = member is not None and member.idle_for > _IDLE_TOO_LONG
        if (pod.crashing or pod.retrying or is_starting or is_idle) and not pod.terminating:
            logs[name] = await _read_log(workloads, cluster, pod)
    # The ledger may still be that of the pools, and these connections do not go through `externalHosts`.
    is_rotating = bool(ledger.replaced_certificates) and not cluster.is_external
    is_draining = cluster.engine.closing and (cluster.drain or ledger.group_drains)
    closed = [group for group, drain in ledger.group_drains.items() if drain.held]
    return Observation(
        now=now,
        topology=snapshot.topology,
        pods=snapshot.pods,
        files=snapshot.files,
        reports=reports,
        silences={name: answer for name, answer in answers.items() if isinstance(answer, str)},
        forbidden=[
            *await workloads.forbidden(snapshot.pods[name] for name in answers if name not in reports),
            *await withheld_logins(target for target in targets if target.node.name not in reports),
        ],
        health=health,
        logs=logs,
        secrets=snapshot.secrets,
        delivered=snapshot.delivered,
        probes=await _probe(workloads, admin, cluster, snapshot, reports, now),
        certificates=await read_certificates(cluster, targets, reports) if is_rotating else {},
        replica_groups=await admin.replica_groups(closed, uncached) if is_draining else {},
        uncached=uncached,
    )


def as_external(report: Report) -> Report:
    """A broker that has been in a pool still runs our last file, which is now its own."""
    return replace(report, marker=None, lookup_ttl=None)


async def _probe(
    workloads: Workloads,
    admin: Admin,
    cluster: Cluster,
    snapshot: Snapshot,
    reports: Mapping[str, Report],
    now: datetime,
) -> dict[str, str]:
    """Probes the brokers that have a live value on trial."""
    probes = {}
    for name, entry in snapshot.stored.ledger.brokers.items():
        trials = {key: trial for key, trial in entry.trials.items() if trial.state is TrialState.TRYING}
        if trials and name in reports and not cluster.spec.suspend:
            seconds = (now - min(trial.since for trial in trials.values())).total_seconds()
            try:
                trouble = await admin.probe(entry.node, sorted(trials))
            except UnreachableError as error:
                trouble = str(error)
            probes[name] = trouble or await _live_error(workloads, cluster, snapshot.pods[name], seconds)
    return probes


async def _live_error(workloads: Workloads, cluster: Cluster, pod: Pod, seconds: float) -> str:
    """Looks in the broker's log for failures that no connection shows."""
    if not cluster.engine.live.error_pattern:
        return ""
    try:
        text = await workloads.read_recent_log(pod, max(1, math.ceil(seconds)))
    except KubeError as error:
        return f"its log cannot be read: {error}"
    found = re.search(cluster.engine.live.error_pattern, text)
    return f"it logged {found[0].strip()}" if found else ""


async def _read_log(workloads: Workloads, cluster: Cluster, pod: Pod) -> LogReading:
    async def read(previous: bool) -> LogReading:
        try:
            text = await workloads.read_log(pod, previous, _LOG_LINES)
        except KubeError:
            return LogReading()  # the kubelet may have dropped it already
        if not previous and (volume := read_volume(text)):
            return LogReading(awaits="the check of its volume", volume=volume)
        return cluster.engine.read_log(text)

    reading = await read(previous=False)
    if pod.restarts and not reading.error and not reading.is_excused:
        previous = await read(previous=True)
        return LogReading(error=previous.error, failed_storage=previous.failed_storage)
    return reading
