"""Finds the undeclared keys that would change when a broker moves from its own file to ours."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from brokerconfig.api import names
from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import Value, same
from brokerconfig.config import placeholders
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.layers import mode_of
from brokerconfig.engines.observations import Report
from brokerconfig.members.view import Broker, ClusterView
from brokerconfig.wording import some_of

Running = dict[str, Value | None]
"""By key. None stands for a value that is set, and that the broker hides or that may be a secret."""

_LIKE_A_SECRET = re.compile(
    r"://.*(?:[?@]|/[-\w]{20})|(?:password|passwd|secret|token)\W{0,3}[=:]", re.IGNORECASE
)


def running_keys(cluster: Cluster, broker: Broker, report: Report) -> Running:
    """The broker's value for each key in its own file or in our defaults."""
    # A value that was set at run time overrides both files.
    dynamic = {*report.dynamic, *report.dynamic_defaults}
    values = {key: value for key, value in report.started.items() if key not in dynamic}
    values |= {key: report.effective[key] for key in broker.wanted.defaults if key in report.effective}
    # A broker that finds its own address has nothing that could be declared.
    found_by_itself = ("", broker.pod.ip if broker.pod else "")
    running: Running = {
        key: None if may_be_secret(cluster.catalog, key, value) else value
        for key, value in values.items()
        if key not in broker.wanted.defaults or value not in found_by_itself
    }
    running |= dict.fromkeys(report.hidden if cluster.engine.adoption.hides_only_set_keys else ())
    return {key: running[key] for key in sorted(running) if mode_of(cluster.catalog, key) is not Mode.DERIVED}


def undeclared_changes(cluster: Cluster, broker: Broker) -> Running:
    """The running value of each key that would change, unless a person has accepted the change."""
    wanted = broker.wanted
    declared = wanted.declared(wanted.values)
    return {
        key: value
        for key, value in (broker.entry.foreign_keys or {}).items()
        if key not in declared and not may_change(cluster, key)
        if value is None or not same(value, cluster.catalog.effective(key, wanted.values))
        if value is None or not cluster.engine.roles.turns_away(broker.node, key, value)
    }


def may_change(cluster: Cluster, key: str) -> bool:
    return any(fnmatchcase(key, glob) for glob in _accepted(cluster))


def cannot_be_compared(cluster: Cluster) -> str:
    """What the user must do first, if the engine's brokers do not report their keys."""
    if cluster.engine.adoption.reports_keys or "*" in _accepted(cluster):
        return ""
    return (
        "does not tell its keys, and any that only its own file has would be gone; apply what `brokerconfig "
        f"import --statefulset` prints, or declare them all and annotate with {names.ACCEPT_ANNOTATION}='*'"
    )


def describe(view: ClusterView, changes: Mapping[Broker, Running]) -> str:
    """The YAML lines to add, each in the widest scope that it fits."""
    holders: dict[str, list[Broker]] = {}
    for broker, running in changes.items():
        for key, value in running.items():
            holders.setdefault(_line(view.cluster.catalog, broker, key, value), []).append(broker)
    scopes: dict[str, list[str]] = {}
    for line, brokers in holders.items():
        for scope in _scopes(view, brokers):
            scopes.setdefault(scope, []).append(line)
    additions = ", and ".join(f"to {scope} {{{', '.join(lines)}}}" for scope, lines in scopes.items())
    keys = {key for running in changes.values() for key in running}
    unknown = sorted(key for key in keys if view.cluster.catalog.find(key) is None)
    allow = f", and to spec.allowUnknownKeys {json.dumps(unknown)}" if unknown else ""
    brokers_named = some_of(broker.name for broker in changes)
    return (
        f"our file would change keys that the spec does not declare on {brokers_named}; "
        f"list those that may change in the annotation {names.ACCEPT_ANNOTATION}, or add {additions}{allow}"
    )


def _accepted(cluster: Cluster) -> list[str]:
    return cluster.manifest.annotations.get(names.ACCEPT_ANNOTATION, "").replace(",", " ").split()


def may_be_secret(catalog: Catalog, name: str, value: Value) -> bool:
    key = catalog.find(name)
    if key and same(value, key.default):
        return False
    return key is None or key.sensitive or key.may_be_secret or bool(_LIKE_A_SECRET.search(str(value)))


def _line(catalog: Catalog, broker: Broker, name: str, value: Value | None) -> str:
    if value is None:
        key = catalog.find(name)
        takes_secret = key is None or key.sensitive or key.may_be_secret
        return f"{name}: {'{secretKeyRef: {name: NAME, key: KEY}}' if takes_secret else 'ITS-VALUE'}"
    text = json.dumps(placeholders.generalise({name: value}, broker.node)[name])
    own_name = re.compile(rf"(?<![\w-]){re.escape(broker.name)}(?![\w-])")
    return f"{name}: {own_name.sub('$(POD_NAME)', text)}"


def _scopes(view: ClusterView, brokers: Sequence[Broker]) -> Iterator[str]:
    if len(brokers) == len(view.brokers):
        yield "spec.config"
        return
    for pool in dict.fromkeys(broker.node.pool for broker in brokers):
        members = [broker for broker in view.brokers if broker.node.pool == pool]
        if all(member in brokers for member in members):
            yield f"the config of pool {pool}"
        else:
            yield f"a BrokerOverride for {', '.join(member.name for member in members if member in brokers)}"
