"""`reloadOn`: when a mounted Secret changes, the brokers read their files again."""

from datetime import timedelta

from brokerconfig.api.status import Reason
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.wording import some_of
from brokerconfig.planning.concerns import Note
from brokerconfig.planning.draft import Draft
from brokerconfig.planning.ledger import Ledger, digest
from brokerconfig.planning.secrets import UnusableSecretError, secret_named

# Nothing tells when a file has reached a pod. Once its pod is annotated that takes under a second, unless the
# kubelet caches Secrets; the last round is for that case, and is not waited for.
_ROUNDS = (timedelta(seconds=3), timedelta(seconds=15), timedelta(seconds=130))


def plan_reloads(draft: Draft) -> dict[Node, Values]:
    _notice_changes(draft)
    changed = draft.ledger.mounts_changed
    if changed is None:
        return {}
    due, unfinished = {}, []
    for broker in draft.brokers:
        entry, pod = broker.entry, broker.pod
        entry.reloaded = max(entry.reloaded or changed, draft.seen.reloaded.get(broker.name, changed))
        files = draft.cluster.engine.files_to_reload(broker.report) if broker.report else {}
        if pod is None or not files:
            continue
        if entry.remounted is None or entry.remounted < changed:
            # The rounds count from the annotation. A pod that is not on our file gets none.
            if broker.mounts and not pod.file_hash.endswith(stamp(draft.ledger)):
                unfinished.append(broker.name)
                continue
            entry.remounted = draft.now
        rounds = [entry.remounted + delay for delay in _ROUNDS]
        draft.wake_times += rounds
        if any(entry.reloaded < time <= draft.now for time in rounds):
            due[broker.node] = files
        if entry.reloaded < rounds[-2]:
            unfinished.append(broker.name)
    if unfinished:
        draft.concern(Reason.APPLYING, f"reloading mounted files on {some_of(unfinished)}", frozenset())
    return due


def stamp(ledger: Ledger) -> str:
    """The end of each pod's annotation, which thus changes with a mounted Secret."""
    return f"-{ledger.mounts_changed.timestamp():.0f}" if ledger.mounts_changed else ""


def _notice_changes(draft: Draft) -> None:
    ledger, fingerprints = draft.ledger, {}
    for name in draft.cluster.spec.reload_on:
        try:
            data = secret_named(draft.seen.secrets, name).data
            fingerprints[name] = digest({key: value.hex() for key, value in data.items()})
        except UnusableSecretError as error:
            draft.concern(Reason.WAITING_FOR_SECRET, str(error), frozenset())
            fingerprints[name] = ledger.mounts.get(name, "")
    # One that we had not seen may have changed since the brokers started, too.
    changed = [
        name for name, fingerprint in fingerprints.items() if fingerprint != ledger.mounts.get(name, "")
    ]
    if changed and ledger.booted:
        ledger.mounts_changed = draft.now
        draft.notes.append(
            Note("Reloading", f"the brokers read Secret {some_of(changed)} again, with no restart")
        )
    ledger.mounts = fingerprints
