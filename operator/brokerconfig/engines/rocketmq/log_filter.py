"""The Rust broker's log filter, as an override that expires sets it on a running broker."""

from collections.abc import Iterator

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.rocketmq.config.traits import TEMPORARY_FILTER

REQUEST_ID = "brokerconfig"

# The broker ends a filter by itself. We renew ours while it is wanted, so it ends even if we do.
_LEASE_SECONDS = 1800
_NEEDED = ("authenticationEnabled", "authorizationEnabled", "logging.reload.enabled")


def check(catalog: Catalog, values: Values) -> Iterator[Finding]:
    lacking = [key for key in _NEEDED if not catalog.effective(key, values)]
    if TEMPORARY_FILTER in values and lacking:
        message = (
            f"a running broker takes a log filter only with {' and '.join(lacking)}; set that and "
            "spec.admin.auth, or remove spec.expiresAt to have the filter set by a restart"
        )
        yield finding(message, TEMPORARY_FILTER, *lacking)


def request(wanted: Value | None) -> dict[str, Value]:
    change: dict[str, Value] = {"logFilterRestore": True}
    if wanted is not None:
        change = {"logFilter": wanted, "logFilterTtlSeconds": _LEASE_SECONDS}
    return {**change, "logFilterReason": "a BrokerOverride", "logFilterRequestId": REQUEST_ID}
