"""A cluster's status as JSON, as a table, and as the lines that tell what has changed in it."""

import contextlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from brokerconfig.api.base import Manifest
from brokerconfig.api.cluster import BrokerState, MovesStatus
from brokerconfig.api.status import ConditionType, Reason
from brokerconfig.catalog.units import Unit, spell
from brokerconfig.cli import moves_report
from brokerconfig.cli.connection import KubeConnection
from brokerconfig.cli.printing import Line, Piece, plain, table
from brokerconfig.cli.siblings import NOT_OBSERVED, approve_command, summary_of
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import Json
from brokerconfig.platforms.statefulset.platform import list_cluster_pods
from brokerconfig.platforms.topology import Pod
from brokerconfig.wording import nodes_counted, some_of

_STYLES = dict.fromkeys((BrokerState.APPLIED, BrokerState.DRAINED), "green") | dict.fromkeys(
    (BrokerState.FAILED, BrokerState.SHADOWED, BrokerState.REJECTED, BrokerState.ROLLED_BACK), "bold red"
)
_MOST_SIBLINGS = 20


def state_of(body: Json, siblings: Json, operator: Json) -> Json:
    cluster = Manifest.of(body)
    status, own = cluster.status, summary_of(cluster)
    own["clusterReason"] = own["reason"]
    # Any namespace can create policies and users that the cluster does not permit, so those do not count.
    stalled = [
        sibling
        for sibling in siblings["notApplied"]
        if sibling["stalled"]
        if sibling["namespace"] == cluster.namespace or sibling["reason"] != Reason.NOT_PERMITTED
    ]
    if stalled and not own["stalled"]:
        alike = (sibling for sibling in stalled if sibling["reason"] == stalled[0]["reason"])
        objects = some_of((_name(sibling, cluster.namespace) for sibling in alike), 3)
        message = f"{objects}; the BrokerCluster itself is {own['reason']}: {own['message']}"
        own |= {"ready": False, "stalled": True, "reason": stalled[0]["reason"], "message": message}
    brokers = status.get("brokers") or ()
    return {
        "cluster": cluster.name,
        "namespace": cluster.namespace,
        "engine": cluster.spec["engine"],
        "version": cluster.spec["version"],
        "bootstrap": (cluster.spec.get("external") or {}).get("bootstrap", []),
        **own,
        "suspended": bool(cluster.spec.get("suspend")),
        "operator": operator,
        "quorum": status.get("quorum"),
        "underMinIsr": status.get("underMinIsr"),
        "revision": status.get("revision", ""),
        "appliedBrokers": status.get("appliedBrokers", ""),
        "brokers": [{"pendingKeys": [], "unmanagedKeys": []} | broker for broker in brokers],
        "moves": status.get("moves"),
        "features": status.get("features") or [],
        "conditions": status.get("conditions") or [],
        **siblings,
    }


async def pods_of(connection: KubeConnection, state: Json) -> Json:
    """The status has no brokers until the operator can read the ledger, so the pods tell what they can."""
    pods: list[Pod] = []
    if not (state["brokers"] or state["bootstrap"]):
        with contextlib.suppress(KubeError):
            pods = await list_cluster_pods(connection.client, connection.namespace, state["cluster"])
    return {"pods": [{"name": pod.name, "ready": pod.ready} for pod in pods]}


def as_text(state: Json) -> Iterator[Line]:
    title = f"BrokerCluster {state['namespace']}/{state['cluster']} ({state['engine']} {state['version']})"
    # A revision names restarts, and an external cluster has none.
    place = f"at {some_of(state['bootstrap'], 2)}" if state["bootstrap"] else f"revision {state['revision']}"
    progress = f"  {state['appliedBrokers']}{_of_what(state)} applied, {place}" if state["revision"] else ""
    yield [(title, "bold"), progress]
    if state["suspended"] and state["reason"] != Reason.SUSPENDED:
        yield [("Suspended", "bold yellow"), ": spec.suspend is set, so the operator changes nothing"]
    if doubt := doubt_about(state):
        yield [("Out of date", "bold red"), f": {doubt}. This is what it last saw:"]
    yield _verdict(state)
    yield from ([text] for text in _progress(state))
    if state["clusterReason"] == Reason.AWAITING_APPROVAL:
        place = f"{state['cluster']} -n {state['namespace']}"
        yield [f"To approve: brokerconfig approve {place} --revision {state['revision']}"]
    for condition in state["conditions"]:
        if (condition["type"], condition["status"]) == (ConditionType.LIMITED, "True"):
            yield [("Limited", "yellow"), f": {condition['message']}"]
    if state["discard"]:
        yield [f"To delete them: brokerconfig approve --discard {state['cluster']} -n {state['namespace']}"]
    for sibling in state["notApplied"][:_MOST_SIBLINGS]:
        if sibling["discard"]:
            yield [f"To delete the held messages: {approve_command(sibling)}"]
    for user in state["users"][:_MOST_SIBLINGS]:
        if user["lockOut"]:
            command = f"brokerconfig approve {user['object'].lower()} -n {user['namespace']}"
            yield [f"To close {some_of(user['lockOut']['resources'], 3)} to other clients: {command}"]
    if facts := [*_facts(state), *_operator(state["operator"])]:
        yield from ([], *facts)
    if state["brokers"]:
        yield from ([], *_nodes(state["brokers"]))
    elif state["pods"]:
        pods: list[Line] = [
            [pod["name"], "Unchecked", ("ready", "green") if pod["ready"] else ("not ready", "bold red")]
            for pod in state["pods"]
        ]
        yield from ([], *table(("BROKER", "STATE", "POD"), pods))
    yield from _features(state)
    yield from _overrides(state)
    yield from _users(state)
    yield from not_applied(state["notApplied"], state["namespace"])
    if state["expired"]:
        expired = " ".join(state["expired"][:_MOST_SIBLINGS]).lower()
        command = f"kubectl delete -n {state['namespace']} {expired}"
        yield from ([], [(f"{len(state['expired'])} expired, and safe to delete: {command}", "dim")])
    yield from unread_notes(state["unread"])


def _of_what(state: Json) -> str:
    roles = [node.get("roles", ["broker"]) for node in state["brokers"]]
    return "" if all("broker" in own for own in roles) else f" nodes ({nodes_counted(roles)})"


def doubt_about(state: Json) -> str:
    """Why nothing keeps the status up to date, if so."""
    operator = state["operator"]
    if operator["running"] is not False:
        return ""
    since = (
        f"has not been renewed for {_span_to(operator['lastSeen'])}" if operator["lastSeen"] else "is gone"
    )
    return f"the operator is down: its Lease {operator['lease']} {since}"


def not_applied(siblings: Sequence[Json], namespace: str, title: str = "NOT APPLIED") -> Iterator[Line]:
    rows: list[Line] = [[_name(each, namespace), each["reason"], each["message"]] for each in siblings]
    if rows:
        yield from ([], *table((title, "REASON", "MESSAGE"), rows))


def unread_notes(unread: Sequence[str]) -> Iterator[Line]:
    for hidden in unread:
        yield [f"note: RBAC does not let you list {hidden}, so a stall among them does not show"]


def _facts(state: Json) -> Iterator[Line]:
    """Each is in the status only if the operator's last pass saw it."""
    if quorum := state["quorum"]:
        voters = f" (voters: {some_of(quorum['voters'], 9)})" if quorum["voters"] else ""
        yield [f"Active controller: {quorum['leader']}{voters}"]
    elif any("controller" in broker.get("roles", ()) for broker in state["brokers"]):
        yield ["Active controller: ", ("none is known", "bold red")]
    if short := state["underMinIsr"]:
        named = ", ".join(short["partitions"][:5]) + (", ..." if short["count"] > 5 else "")
        count: Piece = (f"{short['count']} ({named})", "bold red") if short["count"] else "0"
        yield ["Partitions under min ISR: ", count]


def _operator(operator: Json) -> Iterator[Line]:
    if not operator["lease"]:
        return
    shard, labelled = operator["shard"], operator["labelledShard"]
    line: list[Piece] = [f"Shard: {shard or 'none, so the main Deployment'}"]
    if labelled != shard:
        asked = f"the shard {labelled}" if labelled else "the main Deployment"
        line.append((f"; by its label it falls to {asked}, which has not taken it over", "yellow"))
    if operator["running"] is None:
        line.append((f" (RBAC hides the Lease {operator['lease']}, which tells if it runs)", "dim"))
    yield line


def _nodes(nodes: Sequence[Json]) -> list[Line]:
    rows: list[Line] = [
        [
            node["name"],
            "" if str(node.get("id", node["name"])) == node["name"] else str(node["id"]),
            ",".join(node.get("roles", ())) + (" (master)" if node.get("master") else ""),
            node.get("group", ""),
            node.get("rack", ""),
            _state(node),
            some_of(node["pendingKeys"]),
            some_of(node["unmanagedKeys"]),
        ]
        for node in nodes
    ]
    noun = "BROKER" if all("broker" in node.get("roles", ["broker"]) for node in nodes) else "NODE"
    return table((noun, "ID", "ROLES", "GROUP", "RACK", "STATE", "PENDING", "SET BY OTHERS"), rows)


def _overrides(state: Json) -> Iterator[Line]:
    rows: list[Line] = [
        [
            override["object"].partition("/")[2],
            _target(override["target"]),
            some_of(override["keys"], 3),
            reason_of(override),
            _time_left(override),
        ]
        for override in state["overrides"]
    ]
    yield from _short_table(("OVERRIDE", "TARGET", "KEYS", "STATE", "TIME LEFT"), rows)


def _target(target: Json) -> str:
    if client := target.get("client"):
        return ", ".join(
            part if value is True else f"{part} {value}" for part, value in client.items() if value
        )
    named = (f"{kind} {some_of(names, 3)}" for kind, names in target.items() if names and kind != "all")
    return next(named, "all brokers")


def _time_left(override: Json) -> Piece:
    if not (ends := override["expiresAt"]):
        return "unknown" if override["reason"] == NOT_OBSERVED else "no expiry"
    if datetime.fromisoformat(ends) <= datetime.now(UTC):
        return f"ended {_span_to(ends)} ago", "yellow"
    return f"{_span_to(ends)}, until {ends}"


def _span_to(time: str) -> str:
    """Between now and then, in the two largest units."""
    seconds = max(1, int(abs(datetime.fromisoformat(time) - datetime.now(UTC)).total_seconds()))
    step = 3600 if seconds >= 86400 else 60 if seconds >= 3600 else 1
    return spell(seconds - seconds % step, Unit.SECONDS)


def _features(state: Json) -> Iterator[Line]:
    rows: list[Line] = [
        [feature["name"], feature["level"], (feature["available"], "yellow")]
        for feature in state["features"]
        if feature.get("available")
    ]
    yield from _short_table(("FEATURE", "LEVEL", "COULD BE RAISED TO"), rows)


def _users(state: Json) -> Iterator[Line]:
    users: list[Line] = []
    groups: list[tuple[int, Line]] = []
    for user in state["users"]:
        name, previous = _name(user, state["namespace"]), user["previousUsername"]
        style = "bold red" if user["stalled"] else "green" if user["reason"] == "Applied" else "yellow"
        logins = (user[field] or "" for field in ("username", "secretName", "rotatedAt"))
        earlier = f"{previous} until {user['overlapEndsAt']}" if previous else ""
        users.append([name, (user["reason"], style), *logins, earlier, some_of(user["unmanagedAcls"], 2)])
        for group in user["groups"]:
            lag, queues = group.get("lag"), some_of(group.get("activeQueues") or (), 3)
            groups.append((lag or 0, [group["name"], name, "" if lag is None else f"{lag:,}", queues]))
    header = "USER", "STATE", "USERNAME", "SECRET", "ROTATED", "EARLIER LOGIN", "ACLS BY OTHERS"
    yield from _short_table(header, users)
    by_lag = [row for _, row in sorted(groups, key=lambda pair: -pair[0])]
    yield from _short_table(("GROUP", "USER", "LAG", "READING"), by_lag)


def _short_table(header: Sequence[str], rows: Sequence[Line]) -> Iterator[Line]:
    if rows:
        yield from ([], *table(header, rows[:_MOST_SIBLINGS]))
    if len(rows) > _MOST_SIBLINGS:
        yield [f"and {len(rows) - _MOST_SIBLINGS} more"]


def changes(old: Json, new: Json) -> Iterator[Line]:
    time = (f"{datetime.now():%H:%M:%S}  ", "dim")
    earlier = {broker["name"]: broker for broker in old["brokers"]}
    for broker in new["brokers"]:
        was = earlier.pop(broker["name"], {})
        if any(was.get(part) != broker[part] for part in ("state", "pendingKeys", "unmanagedKeys")):
            pending = f" ({some_of(broker['pendingKeys'])})" if broker["pendingKeys"] else ""
            yield [time, (broker["name"], "bold"), "  ", _state(broker), pending]
    for name in earlier:
        yield [time, (name, "bold"), "  is no longer listed" if new["brokers"] else "  Unchecked"]
    if any(old[part] != new[part] for part in ("reason", "message", "appliedBrokers")):
        yield [time, f"{new['appliedBrokers']}  " if new["appliedBrokers"] else "", *_verdict(new)]
    told = [plain(fact) for fact in _facts(old)]
    yield from ([time, *fact] for fact in _facts(new) if plain(fact) not in told)
    if old["operator"]["running"] != new["operator"]["running"]:
        yield [time, doubt_about(new) or "the operator is running"]
    for text in set(_progress(new)) - set(_progress(old)):
        yield [time, text]


def _progress(state: Json) -> list[str]:
    return [moves_report.progress(MovesStatus.model_validate(state["moves"]))] if state["moves"] else []


def _name(sibling: Json, namespace: str) -> str:
    return f"{sibling['object']}{'' if sibling['namespace'] == namespace else ' in ' + sibling['namespace']}"


def reason_of(state: Json) -> tuple[str, str]:
    style = "bold red" if state["stalled"] else "green" if state["reason"] == "Applied" else "yellow"
    return f"{'Stalled, ' if state['stalled'] else ''}{state['reason']}", style


def _verdict(state: Json) -> Line:
    return [reason_of(state), f": {state['message']}"]


def _state(broker: Json) -> Piece:
    return broker["state"], _STYLES.get(broker["state"], "yellow")
