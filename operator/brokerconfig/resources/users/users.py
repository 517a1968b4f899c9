"""Reads and validates a BrokerUser's spec on its own, without the other users."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from brokerconfig.api import names
from brokerconfig.api.durations import parse_duration
from brokerconfig.api.parsing import InvalidSpecError, parse_spec
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.api.user import Rotation, UserManifest, UserSpec
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.reading import Reading, read_config
from brokerconfig.catalog.values import has_placeholder, has_reference
from brokerconfig.engines.acls import EVERYONE, GROUP, Acl
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.users import UserRules
from brokerconfig.resources.claims import Claim
from brokerconfig.resources.grants import Grant, Labels, grant_of
from brokerconfig.resources.users import rights, tenants
from brokerconfig.resources.users.context import UserContext
from brokerconfig.state.ledger import digest

SECOND_LOGIN = "_alt"
"""Rotation alternates between a username and the same with this suffix. No object's name has a `_`."""
_SHORTEST_PERIOD, _LONGEST_PERIOD = timedelta(seconds=10), timedelta(days=3650)
# A cluster's users share one ledger, which Kubernetes limits to 1 MiB after compression.
_MOST_NAME_BYTES = 16 * 1024
_BYTES_PER_USER = 64


@dataclass(frozen=True, slots=True, kw_only=True)
class User(Claim):
    username: str
    has_password: bool
    grant: Grant | None = None
    """None in the cluster's own namespace."""
    acls: Mapping[Acl, str] = field(default_factory=dict)
    """Each ACL that the spec asks for, with its field. `fewest` says which are made."""
    quotas: Values = field(default_factory=dict)
    groups: Mapping[str, Values] = field(default_factory=dict)
    secret_name: str = ""
    every: timedelta | None = None
    overlap: timedelta = timedelta(days=1)
    adopts: bool = False
    faults: Sequence[Finding] = ()
    warnings: Sequence[Finding] = ()
    forbidden: Sequence[Finding] = ()
    """What a tenant asks for beyond its grant."""
    rotate_request: str = ""
    approval: str = ""
    retry_request: str = ""
    size: int = 0
    """About how many bytes it takes of the ledger."""
    unmanaged_before: Sequence[str] = ()
    """From its status. That counts only once the ledger is lost."""

    @property
    def names(self) -> Sequence[str]:
        return (self.username,)

    @property
    def namespace(self) -> str:
        return self.id.partition("/")[0]

    @property
    def name(self) -> str:
        return self.id.partition("/")[2]

    @property
    def is_granted(self) -> bool:
        return self.grant is None or tenants.may_be(self.grant, self.namespace, self.username)

    @property
    def obstacle(self) -> Problem | None:
        if self.grant and not self.grant.is_certain and not self.forbidden:
            return Problem(Reason.APPLYING, f"the labels of the namespace {self.namespace} cannot be read")
        if self.forbidden:
            return Problem(Reason.NOT_PERMITTED, "; ".join(map(str, self.forbidden)))
        return Problem(Reason.INVALID_CONFIG, "; ".join(map(str, self.faults))) if self.faults else None

    @property
    def lock_out_token(self) -> str:
        """It follows from the spec alone, so that one commit can carry an edit and its approval."""
        return digest([self.username, sorted({acl.target for acl in self.acls})])[:8]


def logins_of(username: str) -> tuple[str, str]:
    return username, username + SECOND_LOGIN


def grant_for(manifest: UserManifest, context: UserContext, labels: Labels | None) -> Grant | None:
    """None in the cluster's own namespace."""
    if not manifest.is_tenant:
        return None
    grant = grant_of(context.grants, manifest.namespace, labels)
    return grant if context.has_sound_grants else replace(grant, is_certain=False)


def read_user(manifest: UserManifest, context: UserContext, labels: Labels | None = None) -> User:
    """`labels` are the labels of the user's namespace, if they are known."""
    grant = grant_for(manifest, context, labels)
    user = User(
        id=manifest.id,
        uid=manifest.uid,
        generation=manifest.generation,
        created=manifest.created,
        deleting=False,
        has_finalizer=False,
        was_owner=manifest.status.get("username") in logins_of(manifest.username),
        username=manifest.username,
        has_password=manifest.has_password,
        grant=grant,
        secret_name=manifest.secret_name,
        rotate_request=manifest.annotations.get(names.ROTATE_ANNOTATION, ""),
        approval=manifest.annotations.get(names.APPROVE_ANNOTATION, "").strip(),
        retry_request=manifest.retry_request,
        unmanaged_before=manifest.status.get("unmanagedAcls") or (),
    )
    if (rules := context.rules) is None:
        message = f"{context.engine} has no API for users or ACLs; set them in the BrokerCluster's keys"
        return replace(user, faults=(Finding("spec.clusterRef", message),))
    try:
        spec = parse_spec(UserSpec, manifest.spec)
    except InvalidSpecError as error:
        return replace(user, faults=error.faults)
    acls, faults = rights.read_acls(spec, rules, context.engine)
    faults += [*_check_shape(spec, manifest), *_check_names(spec, manifest, rules, acls)]
    if (size := sum(len(acl.name.encode()) + 1 for acl in acls)) > _MOST_NAME_BYTES:
        faults.append(
            Finding(
                "spec", f"its names take over {_MOST_NAME_BYTES // 1024} KiB; use prefixes, or several users"
            )
        )
    quotas = _read_keys(context.quota_catalog, spec.quotas, "spec.quotas")
    groups = {
        group.name: _read_keys(
            rules.group_catalog(context.version), group.config, f"spec.groups[{at}].config"
        )
        for at, group in enumerate(spec.groups)
    }
    readings = [quotas, *groups.values()]
    forbidden = [*tenants.check(grant, manifest, spec, acls, rules)] if grant else []
    for reading in groups.values() if grant else ():
        assert grant
        forbidden += tenants.check_group_keys(grant, reading, rules, context.version)
    with contextlib.suppress(ValueError):
        every, overlap = spec.rotation.every, parse_duration(spec.rotation.overlap)
        user = replace(user, every=parse_duration(every) if every else None, overlap=overlap)
    return replace(
        user,
        acls=acls,
        size=size + len(user.id) + len(user.username.encode()) + _BYTES_PER_USER,
        quotas=quotas.values,
        groups={name: reading.values for name, reading in groups.items()},
        adopts=spec.adopt and grant is None,
        faults=(*faults, *(fault for reading in readings for fault in reading.faults)),
        warnings=(
            *rights.cautions(spec, acls, rules),
            *(warning for reading in readings for warning in reading.warnings),
        ),
        forbidden=tuple(forbidden),
    )


def check_shape(manifest: UserManifest) -> list[Finding]:
    """The faults that can be found without an engine."""
    try:
        spec = parse_spec(UserSpec, manifest.spec)
    except InvalidSpecError as error:
        return error.faults
    return [*rights.check_patterns(spec), *_check_shape(spec, manifest)]


def _check_shape(spec: UserSpec, manifest: UserManifest) -> Iterator[Finding]:
    login = spec.authentication
    if manifest.has_password:
        if login.principal:
            message = "is for the type External; set that type, or remove it"
            yield Finding("spec.authentication.principal", message)
        yield from _check_rotation(spec.rotation)
    else:
        if not manifest.username:
            message = "is missing; give the name that the brokers see, such as CN=billing"
            yield Finding("spec.authentication.principal", message)
        unused = {
            "authentication.username": login.username,
            "secretName": spec.secret_name,
            "rotation.every": spec.rotation.every,
        }
        for path in filter(unused.get, unused):
            yield Finding(f"spec.{path}", "is for the type Password, since External has no Secret; remove it")
    if manifest.username.endswith(SECOND_LOGIN):
        message = f"ends in {SECOND_LOGIN}, which is kept for the second login of a rotation; choose another"
        yield Finding(_username_path(spec), message)
    if manifest.is_tenant:
        yield from tenants.check_fields(spec, manifest)
    seen = set()
    for at, group in enumerate(spec.groups):
        if "*" in group.name:
            yield Finding(f"spec.groups[{at}].name", "must name one group; remove the *")
        elif group.name in seen:
            yield Finding(f"spec.groups[{at}].name", f"{group.name} is listed twice; keep one")
        seen.add(group.name)


def _check_rotation(rotation: Rotation) -> Iterator[Finding]:
    times = {}
    for name, written in (("every", rotation.every), ("overlap", rotation.overlap)):
        try:
            if written is not None:
                times[name] = parse_duration(written)
        except ValueError as error:
            yield Finding(f"spec.rotation.{name}", str(error))
    if too_long := [name for name, time in times.items() if time > _LONGEST_PERIOD]:
        yield from (
            Finding(f"spec.rotation.{name}", f"must be at most {_LONGEST_PERIOD.days}d") for name in too_long
        )
    elif times.get("every", _SHORTEST_PERIOD) < _SHORTEST_PERIOD:
        yield Finding("spec.rotation.every", f"must be at least {_SHORTEST_PERIOD.seconds}s")
    elif len(times) == 2 and times["overlap"] > times["every"]:
        message = f"{rotation.overlap} is longer than spec.rotation.every; set it to {rotation.every} or less"
        yield Finding("spec.rotation.overlap", message)


def _check_names(
    spec: UserSpec, manifest: UserManifest, rules: UserRules, acls: Mapping[Acl, str]
) -> Iterator[Finding]:
    check = rules.check_username if manifest.has_password else rules.check_principal
    if manifest.username and (objection := check(manifest.username)):
        yield Finding(_username_path(spec), objection)
    for at, group in enumerate(spec.groups):
        if "*" not in group.name and (objection := rules.check_name(GROUP, group.name, False)):
            yield Finding(f"spec.groups[{at}].name", objection)
    if manifest.username == EVERYONE:
        message = "a Deny for every principal would bind the brokers and the operator too; name one principal"
        yield from (Finding(path, message) for acl, path in acls.items() if not acl.allows)


def _username_path(spec: UserSpec) -> str:
    if spec.authentication.type == "External":
        return "spec.authentication.principal"
    return "spec.authentication.username" if spec.authentication.username else "metadata.name"


def _read_keys(catalog: Catalog, written: Mapping[str, object], path: str) -> Reading:
    reading = read_config(catalog, written, path) if written else Reading()
    for key, value in list(reading.values.items()):
        # A team must not be able to make a broker read its files or variables.
        if has_placeholder(value) or has_reference(value):
            del reading.values[key]
            reading.faults.append(Finding(reading.paths[key], "takes no placeholders; write it out"))
    return reading
