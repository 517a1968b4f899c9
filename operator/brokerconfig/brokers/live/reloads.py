"""`reloadOn`: when a mounted Secret changes, the brokers read their files again."""

from dataclasses import replace
from datetime import timedelta

from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.secrets import UnusableSecretError, secret_named
from brokerconfig.api.status import Reason
from brokerconfig.engines.certificates import fingerprints_in
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.members.view import Broker, ClusterView, ComparedView, Notice
from brokerconfig.state.ledger import Ledger, digest
from brokerconfig.wording import some_of

# Nothing signals that a file has reached a pod. That takes under a second after the pod is annotated, unless
# the kubelet caches Secrets. The last round covers that case, and is not waited for.
_ROUNDS = (timedelta(seconds=3), timedelta(seconds=15), timedelta(seconds=130))
# Extra rounds for a broker that still serves the old certificate.
_FURTHER_ROUNDS = tuple(timedelta(seconds=seconds) for seconds in range(30, 130, 15))
_PATIENCE = _ROUNDS[-1] + timedelta(seconds=10)


def plan_reloads(view: ComparedView) -> tuple[ComparedView, dict[Node, Values], list[Notice]]:
    """Also returns the files that each broker is to read again now."""
    ledger, notices = _notice_changes(view)
    view, changed = view.with_ledger(ledger), ledger.mounts_changed
    if changed is None:
        return view, {}, notices
    due, unfinished, outdated = {}, [], dict[str, list[str]]()
    reloads = view.cluster.engine.reloads
    for broker in view.brokers:
        pod, remounted = broker.pod, broker.entry.remounted
        reloaded = max(broker.entry.reloaded or changed, view.seen.reloaded.get(broker.name, changed))
        files = reloads.files(broker.report) if reloads and broker.report else {}
        listeners = _with_old_certificate(view, broker)
        is_behind = remounted is None or remounted < changed
        if pod is None or not files:
            outdated |= {broker.name: listeners} if listeners and not files else {}
        # The rounds count from the annotation. A pod that is not on our file gets none.
        elif is_behind and broker.mounts and not pod.file_hash.endswith(stamp(ledger)):
            unfinished.append(broker.name)
        else:
            remounted = remounted if remounted and not is_behind else view.now
            rounds = [remounted + delay for delay in (*_ROUNDS, *(_FURTHER_ROUNDS if listeners else ()))]
            notices += rounds
            if any(reloaded < time <= view.now for time in rounds):
                due[broker.node] = files
            if listeners and view.now > remounted + _PATIENCE:
                outdated[broker.name] = listeners
            elif listeners or reloaded < remounted + _ROUNDS[1]:
                unfinished.append(broker.name)
        ledger = ledger.with_entries([replace(broker.entry, reloaded=reloaded, remounted=remounted)])
    if unfinished:
        message = f"reloading mounted files on {some_of(unfinished)}"
        notices.append(Problem(Reason.APPLYING, message, frozenset()))
    were_all_asked = all(broker.name in view.seen.certificates for broker in view.brokers)
    if outdated:
        notices.append(Problem(Reason.SHADOWED, _still_served(view, outdated), frozenset()))
    elif changed < view.now and not unfinished and were_all_asked:
        ledger = replace(ledger, replaced_certificates=())
    return view.with_ledger(ledger), due, notices


def _with_old_certificate(view: ClusterView, broker: Broker) -> list[str]:
    served = view.seen.certificates.get(broker.name, {})
    return [name for name, certificate in served.items() if certificate in view.ledger.replaced_certificates]


def _still_served(view: ClusterView, outdated: dict[str, list[str]]) -> str:
    listeners = some_of(sorted({listener for found in outdated.values() for listener in found}))
    return (
        f"the old certificate is still served on listener {listeners} of {some_of(outdated)}, which did not "
        "take the new one while running; if the Secret is right, run: "
        f"brokerconfig restart {view.cluster.name}"
    )


def stamp(ledger: Ledger) -> str:
    """The suffix of each pod's annotation. It changes whenever a mounted Secret does."""
    return f"-{ledger.mounts_changed.timestamp():.0f}" if ledger.mounts_changed else ""


def _notice_changes(view: ClusterView) -> tuple[Ledger, list[Notice]]:
    ledger, fingerprints, certificates, notices = view.ledger, {}, {}, list[Notice]()
    for name in view.cluster.spec.reload_on:
        try:
            data = secret_named(view.seen.secrets, name).data
            fingerprints[name] = digest({key: value.hex() for key, value in data.items()})
            certificates[name] = tuple(fingerprints_in(data.values()))
        except UnusableSecretError as error:
            notices.append(Problem(Reason.WAITING_FOR_SECRET, str(error), frozenset()))
            fingerprints[name] = ledger.mounts.get(name, "")
            certificates[name] = ledger.certificates.get(name, ())
    # A Secret that is seen for the first time may also have changed since the brokers started.
    changed = [name for name, found in fingerprints.items() if found != ledger.mounts.get(name, "")]
    if changed and ledger.booted:
        ledger = replace(ledger, mounts_changed=view.now)
        message = f"the brokers read Secret {some_of(changed)} again, with no restart"
        notices.append(Event("Reloading", message))
    earlier = {found for name in certificates for found in ledger.certificates.get(name, ())}
    replaced = earlier.union(ledger.replaced_certificates).difference(*certificates.values())
    return replace(
        ledger,
        mounts=fingerprints,
        certificates={name: found for name, found in certificates.items() if found},
        replaced_certificates=tuple(sorted(replaced)) if ledger.booted and certificates else (),
    ), notices
