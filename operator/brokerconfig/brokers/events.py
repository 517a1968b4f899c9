"""The Events for the live keys that a pass has changed."""

from collections.abc import Iterable, Iterator, Mapping

from brokerconfig.api.cluster import BrokerState
from brokerconfig.api.problems import Event
from brokerconfig.brokers.plan import PassPlan
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import show
from brokerconfig.config.layers import is_sensitive
from brokerconfig.engines.live import ALL_BROKERS, ConfigChange
from brokerconfig.engines.observations import Report
from brokerconfig.resources.controller.drift import undone
from brokerconfig.wording import brokers_named, some_of


def live_events(
    catalog: Catalog, plan: PassPlan, reports: Mapping[str, Report], altered: Iterable[ConfigChange]
) -> Iterator[Event]:
    """`reports` are from before the changes."""
    failed = {broker.name for broker in plan.brokers if broker.state is BrokerState.FAILED}
    for applied in altered:
        if applied.scope in failed:
            continue  # it is sent again on every pass, since such a broker cannot confirm it
        key, where = applied.key, brokers_named([applied.scope or "all brokers"])
        unit = catalog.unit_of(key)
        verb = "was unset" if applied.value is None else f"was set to {show(applied.value, unit)}"
        change = f"{key} {verb} on {where}"
        drifted = (name for name, drifted_key in sorted(plan.repaired_drift) if drifted_key == key)
        if repaired := [name for name in drifted if applied.scope in (name, ALL_BROKERS)]:
            found = some_of(show(reports[name].effective.get(key), unit) for name in repaired)
            message = undone(change, "another value" if is_sensitive(catalog, key) else found)
            yield Event("DriftRepaired", message, warning=True)
        else:
            yield Event("LiveKeyApplied", f"{change}, with no restart")
