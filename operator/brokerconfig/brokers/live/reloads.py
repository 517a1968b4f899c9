"""`reloadOn`: when a mounted Secret changes, the brokers read their files again."""

from datetime import timedelta

from brokerconfig.api.problems import Event
from brokerconfig.api.secrets import UnusableSecretError, secret_named
from brokerconfig.api.status import Reason
from brokerconfig.engines.certificates import fingerprints_in
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.members.draft import Broker, Draft
from brokerconfig.state.ledger import Ledger, digest
from brokerconfig.wording import some_of

# Nothing signals that a file has reached a pod. That takes under a second after the pod is annotated, unless
# the kubelet caches Secrets. The last round covers that case, and is not waited for.
_ROUNDS = (timedelta(seconds=3), timedelta(seconds=15), timedelta(seconds=130))
# Extra rounds for a broker that still serves the old certificate.
_FURTHER_ROUNDS = tuple(timedelta(seconds=seconds) for seconds in range(30, 130, 15))
_PATIENCE = _ROUNDS[-1] + timedelta(seconds=10)


def plan_reloads(draft: Draft) -> dict[Node, Values]:
    _notice_changes(draft)
    changed = draft.ledger.mounts_changed
    if changed is None:
        return {}
    due, unfinished, outdated = {}, [], {}
    for broker in draft.brokers:
        entry, pod = broker.entry, broker.pod
        entry.reloaded = max(entry.reloaded or changed, draft.seen.reloaded.get(broker.name, changed))
        files = draft.cluster.engine.files_to_reload(broker.report) if broker.report else {}
        listeners = _with_old_certificate(draft, broker)
        if listeners and not files:
            outdated[broker.name] = listeners
        if pod is None or not files:
            continue
        if entry.remounted is None or entry.remounted < changed:
            # The rounds count from the annotation. A pod that is not on our file gets none.
            if broker.mounts and not pod.file_hash.endswith(stamp(draft.ledger)):
                unfinished.append(broker.name)
                continue
            entry.remounted = draft.now
        rounds = [entry.remounted + delay for delay in (*_ROUNDS, *(_FURTHER_ROUNDS if listeners else ()))]
        draft.wake_times += rounds
        if any(entry.reloaded < time <= draft.now for time in rounds):
            due[broker.node] = files
        if listeners and draft.now > entry.remounted + _PATIENCE:
            outdated[broker.name] = listeners
        elif listeners or entry.reloaded < entry.remounted + _ROUNDS[1]:
            unfinished.append(broker.name)
    if unfinished:
        draft.add_problem(Reason.APPLYING, f"reloading mounted files on {some_of(unfinished)}", frozenset())
    if outdated:
        draft.add_problem(Reason.SHADOWED, _still_served(draft, outdated), frozenset())
    elif (
        changed < draft.now
        and not unfinished
        and all(broker.name in draft.seen.certificates for broker in draft.brokers)
    ):
        draft.ledger.replaced_certificates = []
    return due


def _with_old_certificate(draft: Draft, broker: Broker) -> list[str]:
    served = draft.seen.certificates.get(broker.name, {})
    return [name for name, certificate in served.items() if certificate in draft.ledger.replaced_certificates]


def _still_served(draft: Draft, outdated: dict[str, list[str]]) -> str:
    listeners = some_of(sorted({listener for found in outdated.values() for listener in found}))
    return (
        f"the old certificate is still served on listener {listeners} of {some_of(outdated)}, which did not "
        "take the new one while running; if the Secret is right, run: "
        f"brokerconfig restart {draft.cluster.name}"
    )


def stamp(ledger: Ledger) -> str:
    """The suffix of each pod's annotation. It changes whenever a mounted Secret does."""
    return f"-{ledger.mounts_changed.timestamp():.0f}" if ledger.mounts_changed else ""


def _notice_changes(draft: Draft) -> None:
    ledger, fingerprints, certificates = draft.ledger, {}, {}
    for name in draft.cluster.spec.reload_on:
        try:
            data = secret_named(draft.seen.secrets, name).data
            fingerprints[name] = digest({key: value.hex() for key, value in data.items()})
            certificates[name] = fingerprints_in(data.values())
        except UnusableSecretError as error:
            draft.add_problem(Reason.WAITING_FOR_SECRET, str(error), frozenset())
            fingerprints[name] = ledger.mounts.get(name, "")
            certificates[name] = ledger.certificates.get(name, [])
    # A Secret that is seen for the first time may also have changed since the brokers started.
    changed = [
        name for name, fingerprint in fingerprints.items() if fingerprint != ledger.mounts.get(name, "")
    ]
    if changed and ledger.booted:
        ledger.mounts_changed = draft.now
        draft.events.append(
            Event("Reloading", f"the brokers read Secret {some_of(changed)} again, with no restart")
        )
    earlier = {found for name in certificates for found in ledger.certificates.get(name, ())}
    replaced = earlier.union(ledger.replaced_certificates).difference(*certificates.values())
    ledger.replaced_certificates = sorted(replaced) if ledger.booted and certificates else []
    ledger.mounts, ledger.certificates = (
        fingerprints,
        {name: found for name, found in certificates.items() if found},
    )
