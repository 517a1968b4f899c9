"""From what an application does, to the ACLs that its clients need."""

from collections.abc import Iterator, Mapping

from brokerconfig.api.parsing import did_you_mean
from brokerconfig.api.user import AclRule, UserSpec
from brokerconfig.catalog.findings import Finding
from brokerconfig.engines.acls import ANY_HOST, CLUSTER, GROUP, TOPIC, TRANSACTIONAL_ID, Acl
from brokerconfig.engines.users import UserRules


def read_acls(spec: UserSpec, rules: UserRules, engine: str) -> tuple[dict[Acl, str], list[Finding]]:
    """Each sound ACL with the first field that asks for it, and the faults."""
    acls: dict[Acl, str] = {}
    faults = list(check_patterns(spec))
    unsound = {fault.path for fault in faults}
    for asked in (*_of_intent(spec, rules, engine), *_of_rules(spec, rules)):
        if isinstance(asked, Finding):
            faults.append(asked)
            continue
        acl, path = asked
        if path in unsound:
            continue
        if objection := rules.check_name(acl.resource, acl.name, acl.prefixed):
            faults.append(Finding(path, objection))
            unsound.add(path)
        else:
            acls.setdefault(acl, path)
    if objection := rules.check_together(acls):
        faults.append(Finding("spec.acls", objection))
    return acls, faults


def check_patterns(spec: UserSpec) -> Iterator[Finding]:
    written = {
        **{f"spec.produces[{at}]": queue for at, queue in enumerate(spec.produces)},
        **{f"spec.consumes[{at}].queue": item.queue for at, item in enumerate(spec.consumes)},
        **{f"spec.consumes[{at}].group": item.group for at, item in enumerate(spec.consumes)},
        **{f"spec.transactionalIds[{at}]": id for at, id in enumerate(spec.transactional_ids)},
        **{f"spec.acls[{at}].name": rule.name for at, rule in enumerate(spec.acls)},
    }
    for path, pattern in written.items():
        if pattern and "*" in pattern[:-1]:
            fix = f"write {pattern.partition('*')[0]}*, or list the names"
            yield Finding(path, f"an ACL matches a name or a prefix, so * can only come last; {fix}")
        elif pattern and pattern != pattern.strip():
            yield Finding(path, f"{pattern!r} begins or ends with a space; remove it")


def cautions(spec: UserSpec, acls: Mapping[Acl, str], rules: UserRules) -> Iterator[Finding]:
    """What is valid, but probably a mistake."""
    if spec.consumes and not (rules.needs_group or any(acl.resource == GROUP for acl in acls)):
        yield Finding(
            "spec.consumes[0].group", "is missing, so a consumer can assign partitions but not subscribe"
        )
    for acl, path in acls.items():
        if acl.prefixed and acl.name.endswith(("..", "-.", "_.")):
            yield Finding(path, f"is a prefix, and no regular expression; did you mean {acl.name[:-1]}*?")


def _of_intent(spec: UserSpec, rules: UserRules, engine: str) -> Iterator[tuple[Acl, str] | Finding]:
    for at, queue in enumerate(spec.produces):
        yield Acl.of(TOPIC, queue, rules.produce), f"spec.produces[{at}]"
    for at, item in enumerate(spec.consumes):
        for operation in filter(None, (rules.consume, rules.seek)):
            yield Acl.of(TOPIC, item.queue, operation), f"spec.consumes[{at}].queue"
        if item.group:
            yield Acl.of(GROUP, item.group, rules.consume), f"spec.consumes[{at}].group"
        elif rules.needs_group:
            yield Finding(f"spec.consumes[{at}].group", f"is missing; every consumer of {engine} has a group")
    if spec.transactional_ids and not rules.transact:
        yield Finding("spec.transactionalIds", f"{engine} has no transactional ids; remove it")
        return
    for at, id in enumerate(spec.transactional_ids):
        yield Acl.of(TRANSACTIONAL_ID, id, rules.transact), f"spec.transactionalIds[{at}]"


def _of_rules(spec: UserSpec, rules: UserRules) -> Iterator[tuple[Acl, str] | Finding]:
    for at, rule in enumerate(spec.acls):
        yield from _of_rule(rule, rules, f"spec.acls[{at}]")


def _of_rule(rule: AclRule, rules: UserRules, path: str) -> Iterator[tuple[Acl, str] | Finding]:
    resources = {_folded(name): name for name in rules.operations}
    if (resource := resources.get(_folded(rule.resource))) is None:
        fix = did_you_mean(rule.resource, rules.operations)
        yield Finding(f"{path}.resource", f"{rule.resource!r} is not a type of resource; {fix}")
        return
    pattern = rule.name or (rules.cluster_name if resource == CLUSTER else "")
    if not pattern:
        yield Finding(f"{path}.name", f'is missing; name a {resource}, or write "*" for all')
    if rule.host != ANY_HOST and (objection := rules.check_host(rule.host)):
        yield Finding(f"{path}.host", objection)
    operations = {_folded(name): name for name in rules.operations[resource]}
    for at, written in enumerate(rule.operations):
        if (operation := operations.get(_folded(written))) is None:
            fix = did_you_mean(written, operations.values())
            yield Finding(
                f"{path}.operations[{at}]", f"{written!r} is not an operation on a {resource}; {fix}"
            )
        elif pattern:
            yield Acl.of(resource, pattern, operation, rule.type == "Allow", rule.host), f"{path}.name"


def _folded(name: str) -> str:
    """Kafka's tools print DESCRIBE_CONFIGS for what they take as DescribeConfigs."""
    return name.lower().replace("_", "").replace("-", "")
