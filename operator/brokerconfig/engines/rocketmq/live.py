"""Live keys. A broker has one value for each, and forgets an update when it stops."""

from collections.abc import Iterator

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import Value, same
from brokerconfig.engines.live import ConfigChange, LiveGoal, LivePlan
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import Feature, Report
from brokerconfig.engines.rocketmq.config.traits import AUTO_CREATE, TEMPORARY_FILTER
from brokerconfig.engines.rocketmq.flavours import JAVA, Flavour

REQUEST_ID = "brokerconfig"

# The broker ends a filter by itself. We renew ours while it is wanted, so it ends even if we do.
_LEASE_SECONDS = 1800
_NEEDED_FOR_A_FILTER = ("authenticationEnabled", "authorizationEnabled", "logging.reload.enabled")


def plan_live(goal: LiveGoal) -> LivePlan:
    told = {name for name, report in goal.reports.items() if Feature.BROKER_KEYS not in report.limits}
    unseen = goal.wanted.keys() - told
    plan = LivePlan(
        owned={slot for slot in goal.owned if slot[0] in unseen},
        displaced={slot: value for slot, value in goal.displaced.items() if slot[0] in unseen},
    )
    for name in sorted(goal.wanted.keys() - unseen):
        report, wanted = goal.reports[name], goal.wanted[name]
        ours = {key for node, key in goal.owned if node == name}
        for key in sorted({*wanted, *ours, *report.dynamic}):
            _plan_key(goal, plan, name, key)
        plan.unmanaged |= {(name, key) for key in _changed_keys(goal.catalog, report) - {*wanted, *ours}}
    return plan


def _plan_key(goal: LiveGoal, plan: LivePlan, name: str, key: str) -> None:
    slot, report, wanted = (name, key), goal.reports[name], goal.wanted[name]
    running = report.effective.get(key)
    if goal.is_external and key in report.needs_restart and key not in wanted:
        return  # only the broker's own file can change it
    # On a file that is not ours, a key falls back to what that file gave it.
    volatile = key == TEMPORARY_FILTER
    if volatile and Feature.LOG_LEVELS in report.limits:
        return
    before = goal.displaced.get(slot, running) if report.marker is None and not volatile else None
    target = wanted.get(key, goal.catalog.effective(key, {}) if before is None else before)
    arrived = same(running, target) and (key in wanted or key not in report.dynamic)
    if key in wanted or not arrived:
        plan.owned.add(slot)
        # A volatile key is read only while it is wanted or listed here.
        if before is not None or volatile:
            plan.displaced[slot] = "" if before is None else before
    if arrived or slot in goal.left_alone:
        return
    if key in report.needs_restart:
        plan.needs_restart.add(slot)
        plan.filed[slot] = target
    else:
        plan.pending.add(slot)
        plan.config_changes.append(ConfigChange(name, key, target))


def _changed_keys(catalog: Catalog, report: Report) -> set[str]:
    if report.marker is None:
        return set()
    keys = filter(None, map(catalog.find, report.effective))
    return {
        key.name
        for key in keys
        if key.mode is Mode.LIVE and key.default not in (None, report.effective[key.name])
    }


def check_log_filter(catalog: Catalog, values: Values) -> Iterator[Finding]:
    lacking = [key for key in _NEEDED_FOR_A_FILTER if not catalog.effective(key, values)]
    if TEMPORARY_FILTER in values and lacking:
        message = (
            f"a running broker takes a log filter only with {' and '.join(lacking)}; set that and "
            "spec.admin.auth, or remove spec.expiresAt to have the filter set by a restart"
        )
        yield finding(message, TEMPORARY_FILTER, *lacking)


def log_filter_request(wanted: Value | None) -> dict[str, Value]:
    """Sets the Rust broker's log filter while it runs, for an override that expires."""
    change: dict[str, Value] = {"logFilterRestore": True}
    if wanted is not None:
        change = {"logFilter": wanted, "logFilterTtlSeconds": _LEASE_SECONDS}
    return {**change, "logFilterReason": "a BrokerOverride", "logFilterRequestId": REQUEST_ID}


def may_create_topics(is_master: bool, values: Values) -> bool:
    """A slave takes no sends. But one that may be elected counts, or each would hand over for ever."""
    return is_master or bool(values.get("enableControllerMode"))


def may_write_template(flavour: Flavour, guard: Value | None) -> bool:
    """`guard` is what the file says. Java lets us lift it for one write, unless the file locks it."""
    return guard is False or (guard is None and flavour is JAVA)


def keys_needing_restart(flavour: Flavour, guard: Value | None, started_on: bool) -> frozenset[str]:
    """To switch creation live, Java needs a template topic or permission to write one. Rust needs both."""
    may_write = may_write_template(flavour, guard)
    can_switch = (started_on or may_write) if flavour is JAVA else (started_on and may_write)
    return frozenset(() if can_switch else [AUTO_CREATE])
