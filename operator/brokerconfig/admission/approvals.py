"""Warns of an approval that names another revision than the cluster's."""

from brokerconfig.admission.warnings import AdmissionWarning, WarningKind, warn
from brokerconfig.api import names
from brokerconfig.api.base import Manifest
from brokerconfig.api.conditions import is_observed
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.values import show


def of_annotation(new: Manifest, old: Manifest) -> list[AdmissionWarning]:
    """For an edit that leaves the spec alone, and with it the revision in the status."""
    return of_edit(new, old, old.status.get("revision") if is_observed(old) else None)


def of_edit(new: Manifest, old: Manifest, revision: str | None) -> list[AdmissionWarning]:
    """`revision` is that after the edit, if it is known. An approval left from an earlier roll is no slip."""
    approved, earlier = (each.annotations.get(names.APPROVE_ANNOTATION, "").strip() for each in (new, old))
    if not revision or approved in ("", earlier, revision):
        return []
    message = (
        f"{show(approved)} approves nothing, since the revision is {revision}; see what waits with "
        f"`brokerconfig status {new.name} -n {new.namespace}`, and approve that"
    )
    return warn(WarningKind.NO_EFFECT, Finding(f"metadata.annotations[{names.APPROVE_ANNOTATION}]", message))
