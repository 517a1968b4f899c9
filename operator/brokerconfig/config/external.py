"""What `spec.external` allows. There is no pod, no file and no restart that a field could act on."""

from collections.abc import Iterator
from dataclasses import replace

from brokerconfig.api.addresses import HostPort, parse_addresses
from brokerconfig.api.cluster import ClusterSpec, Rollout
from brokerconfig.catalog.findings import Finding
from brokerconfig.config.layers import Layer
from brokerconfig.engines.interface import Engine


def read_bootstrap(engine: Engine, spec: ClusterSpec) -> tuple[list[HostPort], list[Finding]]:
    addresses, faults = list[HostPort](), []
    for index, text in enumerate(spec.external.bootstrap) if spec.external else ():
        try:
            addresses += parse_addresses(text, engine.attaching.usual_port) if engine.attaching else ()
        except ValueError as error:
            faults.append(Finding(f"spec.external.bootstrap[{index}]", str(error)))
    return list(dict.fromkeys(addresses)), faults


def check_external(engine: Engine, spec: ClusterSpec) -> Iterator[Finding]:
    if engine.attaching is None:
        yield Finding("spec.external", f"{engine.name} cannot be attached to by its address; use spec.pools")
    usual, never_restarted = Rollout(), "its brokers are never restarted"
    for path, is_set, why in (
        ("spec.pools", spec.pools, "its brokers are discovered"),
        ("spec.admin.port", spec.admin.port, "its brokers advertise their ports"),
        ("spec.reloadOn", spec.reload_on, "its brokers mount none of our Secrets"),
        ("spec.rollout.by", spec.rollout.by != usual.by, never_restarted),
        ("spec.rollout.pause", spec.rollout.pause != usual.pause, never_restarted),
        ("spec.rollout.whenUnsafe", spec.rollout.when_unsafe != usual.when_unsafe, never_restarted),
    ):
        if is_set:
            yield Finding(path, f"does not go with spec.external, since {why}; remove one of the two")


def without_secrets(layer: Layer) -> Layer:
    """A broker reads a `secretKeyRef` from a file in its pod."""
    message = "a secretKeyRef cannot reach an external broker; set this key where the broker runs"
    faults = [Finding(layer.paths[key], message, (key,)) for key in layer.secrets]
    values = {key: value for key, value in layer.values.items() if key not in layer.secrets}
    return replace(layer, values=values, secrets={}, faults=[*layer.faults, *faults])
