"""The rules that span keys. A file that passes them, and whose own files exist, starts a broker."""

import itertools
from collections.abc import Iterator
from pathlib import PurePosixPath

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.reading import read_value
from brokerconfig.catalog.values import BadValueError, has_reference
from brokerconfig.engines.fluxmq.config import durations, families
from brokerconfig.engines.fluxmq.config.listeners import LOCAL_SLOTS, SLOTS, Security
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import split_queue_key
from brokerconfig.engines.settings import Settings
from brokerconfig.wording import some_of

CLUSTERED = "cluster.enabled"
RAFT = "cluster.raft.enabled"
DURABILITY = "storage.queue_ack_durability"
ADMIN = "server.admin_api_addr"
ETCD = "cluster.etcd.client_addr"
STORAGE = "storage.type"
DATA = "storage.badger_dir"

NEVER_SYNCED = "a replicated queue cannot be fsync, since Raft acknowledges without a sync"
RAFT_RISK = "FluxMQ's replicated queues repeat records, and can miss some, when a node restarts"

_CHOICE = "spec.rollout.whenUnsafe decides: Wait stalls every roll, and Proceed takes that risk"
_HTTP2_SUITES = tuple(f"TLS_ECDHE_{kind}_WITH_AES_128_GCM_SHA256" for kind in ("RSA", "ECDSA"))
_EVERYWHERE = ("", "0.0.0.0", "[::]")
LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")


class _CheckedFile(Settings):
    __getitem__ = Settings.get

    def host(self, name: str) -> str:
        return str(self[name]).rpartition(":")[0].lower()

    def port(self, name: str) -> str:
        return str(self[name]).rpartition(":")[2]

    def needs(self, cause: str, *names: str) -> Iterator[Finding]:
        if missing := [name for name in names if not self[name]]:
            yield finding(f"{cause} needs {' and '.join(missing)}; set that", cause, *missing)


def check(catalog: Catalog, values: Values) -> list[Finding]:
    replicated = {name: parts[0] for name in values if (parts := split_queue_key(name))}
    file = _CheckedFile(catalog, {name: value for name, value in values.items() if name not in replicated})
    rules = (_forms, _listeners, _sockets, _directories, _session, _rates, _callouts, _principals, _cluster)
    faults = [finding for rule in rules for finding in rule(file)]
    if replicated and file[DURABILITY] == "fsync":
        message = (
            f"{some_of(replicated.values())} would inherit it, but {NEVER_SYNCED}, and no policy can "
            "change that once it is replicated; keep buffered here and give the other queues a durability of "
            "their own, or delete that queue and declare it again with durability: buffered"
        )
        faults.append(finding(message, DURABILITY, *replicated))
    return faults


def cautions(catalog: Catalog, values: Values) -> Iterator[Finding]:
    file = _CheckedFile(catalog, values)
    if file[RAFT]:
        yield finding(f"{RAFT_RISK}, so {_CHOICE}", RAFT)
    if file[CLUSTERED] and file.host(ETCD) not in LOOPBACK_HOSTS:
        yield finding("etcd has no login, and other pods can now reach it; keep it on 127.0.0.1", ETCD)
    if not file[CLUSTERED]:
        yield finding("without a cluster, even of one node, FluxMQ refuses persistent sessions", CLUSTERED)
    if file[STORAGE] == "memory":
        yield finding(f"every restart loses the sessions and retained messages, so {_CHOICE}", STORAGE)
    if (endpoints := _keys_of(file, families.ENDPOINTS)) and not file["webhook.enabled"]:
        yield finding("no endpoint is called until webhook.enabled is true", *endpoints)
    limits = [name for name in values if name.startswith("ratelimit.") and name != "ratelimit.enabled"]
    if limits and "ratelimit.enabled" not in values:
        yield finding("no rate is limited until ratelimit.enabled is true", *limits)


def _forms(file: _CheckedFile) -> Iterator[Finding]:
    """What could not be judged key by key: text that had a placeholder, and the place of unknown keys."""
    for name, value in file.given.items():
        key = file.catalog.find(name)
        if key is None:
            others = (*(key.name for key in file.catalog), *file.given, *families.NAMED_LISTS)
            clash = (
                other for other in others if other.startswith(f"{name}.") or name.startswith(f"{other}.")
            )
            if other := next(clash, None):
                yield finding(f"{name} cannot stand beside {other}; remove it", name)
        elif (key.allowed.pattern or key.allowed.choices) and not has_reference(value):
            try:
                read_value(key, value)
            except BadValueError as error:
                yield finding(f"{name} {error}", name)


def _listeners(file: _CheckedFile) -> Iterator[Finding]:
    open_slots = [slot for slot in SLOTS if file[slot.key("addr")]]
    if not open_slots:
        yield finding("every listener is off; give one an addr", *(slot.key("addr") for slot in SLOTS))
    for slot in open_slots:
        address = slot.key("addr")
        if slot.security is not Security.PLAIN:
            names = ("cert_file", "key_file", *(() if slot.security is Security.TLS else ("ca_file",)))
            yield from file.needs(address, *map(slot.key, names))
        suites = file[ciphers := slot.key("cipher_suites")]
        if slot.is_http and isinstance(suites, tuple) and suites and set(suites).isdisjoint(_HTTP2_SUITES):
            yield finding(f"{ciphers} lacks what HTTP/2 needs; add {' or '.join(_HTTP2_SUITES)}", ciphers)
        if slot.security is Security.LOCAL:
            yield from file.needs(address, slot.key("max_connections"))
            if file[auth := slot.key("client_auth")] != "require":
                yield finding(f"{address} needs {auth}: require", address, auth)


def _sockets(file: _CheckedFile) -> Iterator[Finding]:
    """The broker checks only its listeners, and stops later if a cluster port is taken."""
    if file.host(ADMIN) in LOOPBACK_HOSTS:
        yield finding(f"the operator cannot reach {ADMIN} on the loopback; remove the host", ADMIN)
    tcp = [*(slot.key("addr") for slot in SLOTS if not slot.is_udp), ADMIN]
    if file["server.health_enabled"]:
        tcp.append("server.health_addr")
    if file[CLUSTERED]:
        tcp += [ETCD, "cluster.etcd.bind_addr", "cluster.transport.bind_addr"]
    if file[RAFT]:
        tcp += ["cluster.raft.bind_addr", *(f"{group}.bind_addr" for group in _other_groups(file))]
    for names in (tcp, [slot.key("addr") for slot in SLOTS if slot.is_udp]):
        for first, other in itertools.combinations([name for name in names if file[name]], 2):
            hosts = {file.host(first), file.host(other)}
            # Only two different numbers are certain to be two addresses.
            apart = len(hosts) == 2 and all(
                h not in _EVERYWHERE and h.replace(".", "").isdigit() for h in hosts
            )
            if file.port(first) == file.port(other) and not apart:
                yield finding(
                    f"{first} and {other} share the port {file.port(first)}; move one", first, other
                )


def _directories(file: _CheckedFile) -> Iterator[Finding]:
    names = (DATA, "cluster.etcd.data_dir", "cluster.raft.data_dir")
    for first, other in itertools.combinations(names, 2):
        if PurePosixPath(str(file[first])) == PurePosixPath(str(file[other])):
            yield finding(f"{first} and {other} are one directory; give each its own", first, other)


def _session(file: _CheckedFile) -> Iterator[Finding]:
    if file["session.inflight_overflow"]:
        yield from file.needs("session.inflight_overflow", "session.pending_queue_size")


def _rates(file: _CheckedFile) -> Iterator[Finding]:
    for limit in ("ratelimit.connection", "ratelimit.message", "ratelimit.subscribe"):
        rate, switch = f"{limit}.rate", f"{limit}.enabled"
        if file["ratelimit.enabled"] and file[switch] and not file[rate]:
            message = f"{rate} 0 refuses everything after the first burst; for no limit, set {switch}: false"
            yield finding(message, rate, switch, "ratelimit.enabled")


def _callouts(file: _CheckedFile) -> Iterator[Finding]:
    for endpoint in families.members(families.ENDPOINTS, file.given):
        if not file[f"{endpoint}.url"]:
            yield finding(f"{endpoint} has no url; give it one", *_keys_of(file, endpoint))
    for pair in ("auth.external.tls.{}_file", "server.otel_{}_file"):
        for first, other in itertools.permutations((pair.format("cert"), pair.format("key"))):
            if file[first]:
                yield from file.needs(first, other)
    secured = [name for name in _keys_of(file, "auth.external.tls") if file[name]]
    if secured and str(file["auth.external.url"]).startswith("http://"):
        yield finding(f"{secured[0]} needs an https:// auth.external.url", "auth.external.url", *secured)


def _principals(file: _CheckedFile) -> Iterator[Finding]:
    principals = families.members(families.PRINCIPALS, file.given)
    for slot in () if principals else LOCAL_SLOTS:
        if file[slot.key("addr")]:
            yield finding(f"{slot} needs an entry in {families.PRINCIPALS}; add one", slot.key("addr"))
    holders: dict[object, str] = {}
    for principal in principals:
        uri, queues = f"{principal}.certificate_uri_san", f"{principal}.permissions.subscribe"
        for name in (uri, f"{principal}.current_secret_file"):
            if not file[name]:
                yield finding(f"{name} is missing; set it", *_keys_of(file, principal))
        if file[uri] and holders.setdefault(file[uri], uri) != uri:
            yield finding(f"{uri} repeats {holders[file[uri]]}; give each its own", uri, holders[file[uri]])
        if file[queues] and file[f"{principal}.role"] != "service":
            yield finding(f"{queues} needs the role service", queues, f"{principal}.role")
        patterns = file[queues]
        if isinstance(patterns, tuple) and len({item.replace("*", "+") for item in patterns}) < len(patterns):
            yield finding(f"{queues} has one pattern both with * and with +; keep one", queues)


def _cluster(file: _CheckedFile) -> Iterator[Finding]:
    if file[CLUSTERED] and file["cluster.transport.tls_enabled"]:
        files = (f"cluster.transport.tls_{kind}_file" for kind in ("cert", "key", "ca"))
        yield from file.needs("cluster.transport.tls_enabled", *files)
    if not file[RAFT]:
        return
    yield from file.needs(RAFT, CLUSTERED)
    if file.host("cluster.raft.bind_addr") in _EVERYWHERE:
        yield finding(
            "Raft tells its peers this address; name the pod, as $(POD_FQDN)", "cluster.raft.bind_addr"
        )
    if not file[enabled := f"{families.GROUPS}.default.enabled"]:
        yield finding("the default Raft group cannot be turned off; remove the key", enabled)
    for group in _other_groups(file):
        if not file[f"{group}.bind_addr"] or not _keys_of(file, f"{group}.peers"):
            yield finding(f"{group} needs a bind_addr and peers; set them", *_keys_of(file, group))
    for group in ("cluster.raft", *families.members(families.GROUPS, file.given)):
        yield from _ordered(file, f"{group}.min_in_sync_replicas", f"{group}.replication_factor")
        yield from _ordered(file, f"{group}.heartbeat_timeout", f"{group}.election_timeout")


def _ordered(file: _CheckedFile, lesser: str, greater: str) -> Iterator[Finding]:
    low, high = (durations.nanoseconds(file[name]) or int(str(file[name])) for name in (lesser, greater))
    if low > high:
        message = f"{lesser} ({file[lesser]}) is above {greater} ({file[greater]}); lower it"
        yield finding(message, lesser, greater)


def _other_groups(file: _CheckedFile) -> list[str]:
    groups = families.members(families.GROUPS, file.given)
    return [group for group in groups if file[f"{group}.enabled"] and not group.endswith(".default")]


def _keys_of(file: _CheckedFile, prefix: str) -> list[str]:
    return [name for name in file.given if name.startswith(f"{prefix}.")]
