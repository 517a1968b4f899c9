"""Turns the import of running StatefulSets into values for our chart, which then takes them over."""

from dataclasses import replace

from brokerconfig.engines.importing import CannotImportError, Fate, Release
from brokerconfig.engines.registry import find_importer
from brokerconfig.importing.assembling import ImportOutcome
from brokerconfig.importing.settings import looks_secret
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import NETWORK_POLICIES, SERVICE_ACCOUNTS, SERVICES, STATEFUL_SETS, Json
from brokerconfig.manifests.objects import OVERRIDE
from brokerconfig.manifests.problems import InputProblem, Severity

_OF_THE_RELEASE = ("app.kubernetes.io/name", "app.kubernetes.io/instance")
_KEPT_KINDS = (SERVICES, NETWORK_POLICIES, SERVICE_ACCOUNTS)


async def as_chart_values(client: KubeClient, namespace: str, outcome: ImportOutcome) -> ImportOutcome:
    cluster, *siblings = outcome.bodies
    wanted = [pool["statefulSet"] for pool in cluster["spec"]["pools"]]
    found = {body["metadata"]["name"]: body for body in await client.list(STATEFUL_SETS, namespace)}
    selector = _release_selector(found[wanted[0]])
    for name, body in found.items():
        if selector and name not in wanted and _release_selector(body) == selector:
            raise CannotImportError(
                f"Helm would delete {name}, which is of this release; add --statefulset {name}"
            )
    release = Release(
        cluster,
        [body for body in siblings if body["kind"] == OVERRIDE and "brokers" in body["spec"]["target"]],
        {name: found[name] for name in wanted},
        [body for kind in _KEPT_KINDS if selector for body in await client.list(kind, namespace, selector)],
        {entry.key for entry in outcome.entries if entry.fate is Fate.REJECTED},
    )
    made = find_importer(cluster["spec"]["engine"]).chart_values(release)
    for variable in list(made.values.get("env", ())):
        if variable.get("value") and looks_secret(variable["name"], variable["value"]):
            made.values["env"].remove(variable)
            made.gaps.append(f"the variable {variable['name']} may hold a secret; add it to env yourself")
    if len(siblings) > len(release.overrides):
        made.notes.append("queues and quotas stay as they are; to declare them, import without -o values")
    gaps = (InputProblem(Severity.DENIED, gap, "") for gap in dict.fromkeys(made.gaps))
    warnings, notes = [*outcome.warnings, *gaps], [*outcome.notes, *made.notes]
    return replace(outcome, bodies=[made.values], warnings=warnings, notes=notes)


def _release_selector(stateful_set: Json) -> str:
    labels = stateful_set["spec"]["selector"].get("matchLabels", {})
    return ",".join(f"{name}={labels[name]}" for name in _OF_THE_RELEASE if name in labels)
