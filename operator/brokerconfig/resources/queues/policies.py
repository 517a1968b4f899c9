"""Reads and validates a QueuePolicy's spec on its own, without the other policies."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from brokerconfig.api.parsing import InvalidSpecError, parse_spec
from brokerconfig.api.policy import PolicyManifest, PolicySpec
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.reading import Reading, read_config
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import (
    BadValueError,
    has_placeholder,
    has_reference,
    same,
    show,
)
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import Portable, Translation
from brokerconfig.resources.claims import Claim
from brokerconfig.resources.grants import Labels, covers
from brokerconfig.resources.limits import QueueLimits, read_retention
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.wording import some_of


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy(Claim):
    subject: str
    """The queue's name, or the pattern."""
    access: Access
    deletes: bool
    suspended: bool = False
    priority: int = 0
    partitions: int | None = None
    replicas: int | None = None
    values: Values = field(default_factory=dict)
    faults: Sequence[Finding] = ()
    warnings: Sequence[Finding] = ()
    discard_annotation: str = ""
    retry_request: str = ""
    collision_key: str = ""
    paths: Mapping[str, str] = field(default_factory=dict)
    """The field of each key that is not written as spec.config.<key>."""
    is_tenant: bool = False
    """The policy is outside its cluster's namespace."""
    granted: Sequence[str] = ()
    """The globs that are granted to a tenant."""
    forbidden: Sequence[Finding] = ()
    """The keys that the policy sets and no tenant may."""
    ungranted: Sequence[Finding] = ()
    """The queues that the policy's keys name outside its grant."""
    limits: QueueLimits | None = None
    """Those of a tenant's namespace."""
    had: int = 0
    """With `limits`: the partitions of its queue, by its status."""

    @property
    def names(self) -> Sequence[str]:
        return () if self.is_pattern else (self.subject,)

    @property
    def is_granted(self) -> bool:
        return self.access is not Access.NONE

    @property
    def namespace(self) -> str:
        return self.id.partition("/")[0]

    def path_of(self, keys: Iterable[str], otherwise: str = "spec.config") -> str:
        """The field that sets the first of these keys."""
        written = (key for key in keys if key in self.values)
        return next((self.paths.get(key, f"spec.config.{key}") for key in written), otherwise)

    @property
    def obstacle(self) -> Problem | None:
        namespace = self.namespace
        if self.access is Access.UNKNOWN:
            return Problem(Reason.APPLYING, f"the labels of the namespace {namespace} cannot be read")
        if self.access is Access.NONE:
            refusal = f"does not give {self.subject} to the namespace {namespace}"
            return Problem(Reason.NOT_PERMITTED, f"the cluster's spec.queueAccess {refusal}")
        if self.access is Access.NO_DELETE and self.deletes:
            message = (
                f"the cluster's spec.queueAccess does not let the namespace {namespace} delete "
                f"{self.subject}; set deletionPolicy to Retain, or ask for allowDelete"
            )
            return Problem(Reason.NOT_PERMITTED, message)
        if self.forbidden or self.ungranted:
            return not_permitted([*self.ungranted, *self.forbidden])
        if self.faults:
            return Problem(Reason.INVALID_CONFIG, "; ".join(map(str, self.faults)))
        if self.suspended:
            waiting = "is not deleted" if self.deleting and self.deletes else "is left as it is"
            return Problem(Reason.SUSPENDED, f"{self.subject} {waiting} until spec.suspend is removed")
        return None


def values_of(policies: Sequence[Policy]) -> Values:
    """The keys of the policies that have no obstacle. `policies` has the strongest first."""
    in_force = (policy for policy in reversed(policies) if not policy.obstacle)
    return {key: value for policy in in_force for key, value in policy.values.items()}


def not_permitted(findings: Iterable[Finding]) -> Problem:
    return Problem(Reason.NOT_PERMITTED, "; ".join(map(str, findings)))


_ReadSpec = tuple[PolicySpec | None, Reading]


def _read_spec(manifest: PolicyManifest, context: QueueContext) -> _ReadSpec:
    try:
        spec = parse_spec(PolicySpec, manifest.spec)
    except InvalidSpecError as error:
        return None, Reading(faults=error.faults)
    portable, faults = read_portable(spec)
    reading = _read_values(spec, portable, context)
    reading.faults[:0] = faults
    routing = context.rules.routing
    for key, queue in routing.outlets(reading.values).items() if routing else ():
        if queue == manifest.subject:
            message = "is the queue itself, so a message would go round for ever; name another queue"
            reading.faults.append(Finding(reading.paths[key], message))
    return spec, reading


def read_policy(
    manifest: PolicyManifest,
    context: QueueContext,
    access: Access,
    labels: Labels | None = None,
    read_spec: Callable[[PolicyManifest, QueueContext], _ReadSpec] = _read_spec,
) -> Policy:
    """`labels` are the labels of the policy's namespace, if they are known."""
    id, subject, misnamed = manifest.id, manifest.subject, list(_check_subject(manifest, context))
    is_tenant = manifest.namespace != manifest.cluster_namespace
    tenant = context.tenants.of(manifest.namespace, labels) if is_tenant else None
    limits = tenant.limits if tenant else None
    spec, reading = read_spec(manifest, context)
    policy = Policy(
        id=id,
        uid=manifest.uid,
        generation=manifest.generation,
        created=manifest.created,
        subject=subject,
        is_pattern=manifest.is_pattern,
        access=access,
        deleting=manifest.deleting,
        has_finalizer=manifest.has_finalizer,
        was_owner=not misnamed and manifest.status.get("owner") == id,
        deletes=manifest.spec.get("deletionPolicy") == "Delete",
        suspended=manifest.spec.get("suspend") is True,
        discard_annotation=manifest.discard_annotation,
        retry_request=manifest.retry_request,
        collision_key=context.rules.collision_key(subject),
        is_tenant=is_tenant,
        granted=tenant.grant.queues if tenant else (),
        limits=limits,
        had=manifest.status.get("partitions", 0) if limits else 0,
        priority=spec.priority if spec else 0,
        partitions=spec.partitions if spec else None,
        replicas=spec.replicas if spec else None,
        values=reading.values,
        faults=(*misnamed, *reading.faults),
        warnings=tuple(reading.warnings),
        paths={key: path for key, path in reading.paths.items() if path != f"spec.config.{key}"},
    )
    if not (is_tenant and spec):
        return policy
    findings = context.rules.check_tenant(policy.values)
    forbidden = tuple(replace(finding, path=policy.path_of(finding.keys)) for finding in findings)
    ungranted = tuple(_check_references(policy, context))
    return replace(policy, forbidden=forbidden, ungranted=ungranted) if forbidden or ungranted else policy


PolicyReader = Callable[[PolicyManifest, QueueContext, Access, Labels | None], Policy]


def remembering_reader() -> PolicyReader:
    """`read_policy` for a preview, whose steps each ask for every policy. It forgets nothing."""
    known: dict[object, tuple[Policy, object]] = {}
    specs: dict[object, _ReadSpec] = {}

    def read_spec(manifest: PolicyManifest, context: QueueContext) -> _ReadSpec:
        """The two sides of a plan share the specs that are not edited."""
        key = id(manifest.spec), manifest.subject, context.rules, context.catalog
        if key not in specs:
            specs[key] = _read_spec(manifest, context)
        return specs[key]

    def read(
        manifest: PolicyManifest, context: QueueContext, access: Access, labels: Labels | None
    ) -> Policy:
        of_context = context.rules, context.catalog, id(context.grants)
        key = id(manifest), of_context, access, None if labels is None else tuple(labels.items())
        if (found := known.get(key)) is None:
            # An object is kept, so that no other gets its id.
            policy = read_policy(manifest, context, access, labels, read_spec)
            found = known[key] = policy, (manifest, context.grants)
        return found[0]

    return read


def check_shape(manifest: PolicyManifest) -> list[Finding]:
    """The faults that can be found without an engine."""
    try:
        return read_portable(parse_spec(PolicySpec, manifest.spec))[1]
    except InvalidSpecError as error:
        return error.faults


def _check_subject(manifest: PolicyManifest, context: QueueContext) -> Iterator[Finding]:
    if manifest.is_pattern:
        if objection := context.rules.check_pattern(manifest.subject):
            yield Finding("spec.match", objection)
    elif objection := context.rules.check_name(manifest.subject):
        yield Finding("spec.queue" if "queue" in manifest.spec else "metadata.name", objection)


def _check_references(policy: Policy, context: QueueContext) -> Iterator[Finding]:
    outside: dict[str, list[str]] = {}
    for reference in context.rules.routing.references(policy.values) if context.rules.routing else ():
        if not any(covers(glob, reference.queues) for glob in policy.granted):
            outside.setdefault(reference.key, []).append(reference.written)
    for key, written in outside.items():
        message = (
            f"{some_of(written)} reaches beyond the queues that the cluster's spec.queueAccess gives to "
            f"the namespace {policy.namespace}; name only those, or ask for access"
        )
        yield Finding(policy.path_of([key]), message, (key,))


def _read_values(spec: PolicySpec, portable: Portable, context: QueueContext) -> Reading:
    reading = read_config(context.catalog, spec.config, "spec.config")
    for key, value in list(reading.values.items()):
        # A team must not be able to make a broker read its files or variables.
        if isinstance(value, str | tuple) and (has_placeholder(value) or has_reference(value)):
            del reading.values[key]
            message = "a queue's keys take no placeholders; write it out"
            reading.faults.append(Finding(reading.paths[key], message))
    for translation in context.rules.translate(portable):
        if isinstance(translation, Finding):
            reading.faults.append(translation)
        else:
            _take(reading, translation, context.catalog.unit_of(translation.key))
    for fault in context.rules.check(context.catalog, reading.values, spec.replicas):
        path = next((reading.paths[key] for key in fault.keys if key in reading.paths), "spec.config")
        reading.faults.append(replace(fault, path=path))
    for caution in context.rules.cautions(reading.values, spec.replicas):
        path = next((reading.paths[key] for key in caution.keys if key in reading.paths), caution.path)
        reading.warnings.append(replace(caution, path=path))
    if spec.match is None:
        reading.values.update(context.rules.restart_keys.implied if context.rules.restart_keys else {})
        return reading
    # If a pattern could set a restart key, any client could restart the brokers by creating a queue.
    for key in sorted(reading.values.keys() & context.restart_defaults(spec.match).keys()):
        message = "takes a restart, which a pattern never causes; set it in a policy that names the queue"
        reading.faults.append(Finding(reading.paths[key], message))
    return reading


def _take(reading: Reading, translation: Translation, unit: Unit | None) -> None:
    if translation.key not in reading.values:
        reading.values[translation.key], reading.paths[translation.key] = translation.value, translation.path
    elif not same(written := reading.values[translation.key], translation.value):
        message = (
            f"is the same setting as {reading.paths[translation.key]}, and the two disagree "
            f"({translation.key} would be {show(translation.value, unit)} or {show(written, unit)}); keep one"
        )
        reading.faults.append(Finding(translation.path, message))


def read_portable(spec: PolicySpec) -> tuple[Portable, list[Finding]]:
    """The parts of a spec that mean the same for every engine."""
    faults = list(_check_target(spec))

    def limit(name: str, raw: object, unit: Unit) -> int | None:
        try:
            return None if raw is None else read_retention(raw, unit)
        except BadValueError as error:
            faults.append(Finding(f"spec.retention.{name}", str(error)))
            return None

    max_age = limit("maxAge", spec.retention.max_age, Unit.MILLISECONDS)
    max_bytes = limit("maxBytes", spec.retention.max_bytes, Unit.BYTES)
    topics = tuple(dict.fromkeys(spec.topics)) if spec.topics else None
    return Portable(spec.partitions, spec.replicas, max_age, max_bytes, spec.durability, topics), faults


def _check_target(spec: PolicySpec) -> Iterator[Finding]:
    if spec.match is None:
        if spec.priority:
            yield Finding("spec.priority", "ranks patterns, and a named queue beats them all; remove it")
        return
    if spec.queue:
        yield Finding("spec.match", "cannot go with spec.queue; keep one")
    for name in ("partitions", "replicas", "topics"):
        if getattr(spec, name):
            yield Finding(f"spec.{name}", "a pattern only sets settings; remove it, or name a queue")
    if spec.deletion_policy == "Delete":
        yield Finding("spec.deletionPolicy", "a pattern never deletes queues; remove it, or name a queue")
