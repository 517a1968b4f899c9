"""Plans one round of changes to Kafka's two dynamic layers.

A node runs its own value if it has one, else the cluster default, else what its file said at its start.
Each key moves in three stages, so that no node passes through a value that is not meant for it:
the nodes that differ are pinned, the default moves, and the pins that are no longer needed go.
"""

from brokerconfig.catalog.keys import Key, Mode, Reach
from brokerconfig.catalog.values import Value, has_reference
from brokerconfig.engines.kafka.steps import next_step, within_one_step
from brokerconfig.engines.live import ALL_BROKERS, Alteration, LiveGoal, LivePlan


def plan_live(goal: LiveGoal) -> LivePlan:
    plan = LivePlan()
    names = {name for values in goal.wanted.values() for name in values} | {name for _, name in goal.owned}
    for report in goal.reports.values():
        names.update(report.own, report.shared, report.started if report.marker else ())

    repairs: list[Alteration] = []
    for name in sorted(names):
        key = goal.catalog.find(name)
        if key and key.mode is Mode.LIVE:
            move = _Move(goal, key)
            repairs += move.repairs()
            move.add_to(plan)
        else:
            plan.unmanaged.update(
                (node, name) for node, seen in goal.reports.items() if name in seen.own or name in seen.shared
            )
    # A node that could not apply a stored size refuses every other change until that is mended.
    plan.alterations = repairs or plan.alterations
    plan.owned.update((one.scope, one.key) for one in plan.alterations if one.value is not None)
    return plan


class _Move:
    """One key across all nodes."""

    def __init__(self, goal: LiveGoal, key: Key) -> None:
        self.goal, self.key, self.name = goal, key, key.name
        self.declared = {node: values[key.name] for node, values in goal.wanted.items() if key.name in values}
        self.own = {node: seen.own[key.name] for node, seen in goal.reports.items() if key.name in seen.own}
        defaults = [seen.shared.get(key.name) for seen in goal.reports.values()]
        self.default = max(defaults, key=defaults.count, default=None)
        self.default_is_spreading = len(set(defaults)) > 1
        self.default_is_ours = (ALL_BROKERS, key.name) in goal.owned
        self.left_alone = {node for node in goal.reports if (node, key.name) in goal.left_alone}
        self.targets = {node: self._target(node) for node in goal.reports if self._is_managed(node)}
        self.stranded = {node for node, target in self.targets.items() if self._is_stranded(node, target)}
        self.wanted_default = self._wanted_default()

    def add_to(self, plan: LivePlan) -> None:
        alterations = self._pins() or self._default_step() or self._unpins()
        plan.alterations += [*alterations, *self._for_failing_nodes()]
        plan.stranded.update((node, self.name) for node in self.stranded)
        for node in self.goal.reports:
            if node in self.targets:
                changing = self.default_is_spreading or any(
                    one.scope in (node, ALL_BROKERS) for one in alterations
                )
                if node not in self.stranded and (changing or self._running(node) != self.targets[node]):
                    plan.pending.add((node, self.name))
            elif node not in self.left_alone and self._stored(node) is not None and not self._is_kafkas_own():
                plan.unmanaged.add((node, self.name))
        plan.owned.update((scope, self.name) for scope in self._owned_scopes())
        if self.key.stepped:
            self._tie_files_to_stored_sizes(plan)

    def repairs(self) -> list[Alteration]:
        """Bring a stored size within one step of what its node runs, which makes the node apply it."""
        stuck = (node for node in self.targets if not self._can_reach(node, self._stored(node)))
        return [self._step(node) for node in stuck]

    # What each node runs, and should run.

    def _stored(self, node: str) -> Value | None:
        return self.own.get(node, self.goal.reports[node].shared.get(self.name))

    def _from_file(self, node: str) -> Value | None:
        return self.goal.catalog.effective(self.name, self.goal.reports[node].started)

    def _running(self, node: str) -> Value | None:
        stored = self._stored(node)
        # A node shows what a ${...} resolved to; only the dynamic layers keep the text.
        if stored is not None and has_reference(stored):
            return stored
        return self.goal.reports[node].effective.get(self.name, self._from_file(node))

    def _fallback(self, node: str) -> Value | None:
        """What an undeclared key should be. Our own file has dropped it, though the process still has it."""
        seen = self.goal.reports[node]
        if seen.marker is None:
            return self._from_file(node)
        return self.goal.catalog.effective(
            self.name, {k: v for k, v in seen.started.items() if k != self.name}
        )

    def _is_managed(self, node: str) -> bool:
        if node in self.left_alone:
            return False
        if node in self.declared:
            return True
        if node in self.own:
            return (node, self.name) in self.goal.owned
        if self.default is not None:
            return self.default_is_ours or self.name in self.goal.common
        return self.goal.reports[node].marker is not None

    def _target(self, node: str) -> Value | None:
        if node in self.declared:
            return self.declared[node]
        if self.default is not None and not self.default_is_ours:
            return self.default
        return self._fallback(node)

    def _is_stranded(self, node: str, target: Value | None) -> bool:
        """Kafka takes no empty dynamic value, so only a new file can undo what the old one said."""
        return _is_empty(target) and not _is_empty(self._from_file(node))

    def _is_kafkas_own(self) -> bool:
        """A new cluster stores a cluster-wide min ISR that nobody set."""
        return self.key.reach is Reach.CLUSTER_ONLY

    # The cluster default.

    def _wanted_default(self) -> Value | None:
        everyone = [self.declared.get(node) for node in self.goal.wanted]
        unanimous = everyone[0] if everyone and len(set(everyone)) == 1 else None
        base = unanimous if unanimous is not None else self.goal.common.get(self.name)
        if not self.targets or any(node not in self.own for node in self.left_alone):
            return self.default
        if self.key.reach is Reach.CLUSTER_ONLY:
            return self._wanted_for_cluster_only(unanimous)
        if base is None and self.default is not None and not self.default_is_ours:
            return self.default
        if self.key.reach is Reach.BROKER or (_is_empty(base) and base is not None):
            return None
        is_declared = base is not None
        if base is None:
            undeclared = {target for node, target in self.targets.items() if node not in self.declared}
            base = undeclared.pop() if len(undeclared) == 1 and self.default is not None else None
            if base is None and not self.declared and len(set(self.targets.values())) == 1:
                base = next(iter(self.targets.values()))
        if base is None or _is_empty(base) or self._springs_trap(base):
            return None
        needed = any(target == base != self._from_file(node) for node, target in self.targets.items())
        someone_unseen = len(self.goal.reports) < len(self.goal.wanted)
        return base if needed or (self.default is not None and (is_declared or someone_unseen)) else None

    def _wanted_for_cluster_only(self, unanimous: Value | None) -> Value | None:
        """Never removed, since Kafka refuses that; never rewritten, since each write resets leader state."""
        if unanimous is None and (self.declared or not self.default_is_ours):
            self.targets.clear()
            return self.default
        target = next(iter(self.targets.values()))
        self.targets = dict.fromkeys(self.targets, target)
        if self.default is None and all(self._from_file(node) == target for node in self.targets):
            return None
        return target

    def _springs_trap(self, base: Value) -> bool:
        """At its start a node may apply the default first: 17 can go down to 8, but not back up."""
        sizes = (size for size in self.declared.values() if self.key.stepped)
        return any(within_one_step(size, base) and not within_one_step(base, size) for size in sizes)

    # The three stages.

    def _pins(self) -> list[Alteration]:
        return [
            self._step(node)
            for node in self.targets
            if self._needs_pin(node) and self.own.get(node) != self.targets[node]
        ]

    def _default_step(self) -> list[Alteration]:
        if self.wanted_default == self.default:
            return []
        followers = [node for node in self.goal.reports if node not in self.own]
        step = self.wanted_default
        if self.key.stepped and followers:
            goal = self._inherited(followers[0])
            first = next_step(self._running(followers[0]), goal)
            step = self.wanted_default if first == goal else first
            ahead = {node: self._from_file(node) if step is None else step for node in followers}
            if apart := [
                node for node in followers if node in self.targets and not self._can_reach(node, ahead[node])
            ]:
                return [self._step(node) for node in apart]
        return [Alteration(ALL_BROKERS, self.name, step)]

    def _unpins(self) -> list[Alteration]:
        return [
            Alteration(node, self.name, None)
            if self._can_reach(node, self._inherited(node))
            else self._step(node)
            for node in self.targets
            if node in self.own and not self._needs_pin(node)
        ]

    def _needs_pin(self, node: str) -> bool:
        target = self.targets[node]
        return not _is_empty(target) and target != self._inherited(node) and not self._is_kafkas_own()

    def _inherited(self, node: str) -> Value | None:
        return self._from_file(node) if self.wanted_default is None else self.wanted_default

    def _can_reach(self, node: str, value: Value | None) -> bool:
        return not self.key.stepped or within_one_step(self._running(node), value)

    def _step(self, node: str) -> Alteration:
        target = self.targets[node]
        return Alteration(
            node, self.name, next_step(self._running(node), target) if self.key.stepped else target
        )

    def _for_failing_nodes(self) -> list[Alteration]:
        """Drop our pin from a node that it keeps from starting; its file then has the value."""
        return [
            Alteration(node, self.name, None)
            for node in self._failing()
            if (node, self.name) in self.goal.owned
        ]

    def _failing(self) -> list[str]:
        return [
            node
            for node, keys in self.goal.failing.items()
            if self.name in keys and node not in self.goal.reports
        ]

    # What to remember.

    def _owned_scopes(self) -> list[str]:
        earlier = [scope for scope, name in self.goal.owned if name == self.name]
        if not self.goal.reports:
            return earlier
        unseen = [scope for scope in earlier if scope != ALL_BROKERS and scope not in self.goal.reports]
        scopes = unseen + [
            node for node in self.own if node in earlier or (node in self.declared and node in self.targets)
        ]
        declared_for_all = self.name in self.goal.common or len(self.declared) == len(self.goal.wanted)
        stored = any(self.name in seen.shared for seen in self.goal.reports.values())
        if stored and (self.default_is_ours or declared_for_all):
            scopes.append(ALL_BROKERS)
        return scopes

    def _tie_files_to_stored_sizes(self, plan: LivePlan) -> None:
        """A node boots from its file and then applies what is stored as one step, which must be legal."""
        default_unknown = self.default_is_ours and not self.goal.reports
        for node in self.goal.wanted:
            seen = node in self.goal.reports
            pinned = (node, self.name) in self.goal.owned and node not in self._failing()
            stored = self._stored(node) if seen else self.default
            if not seen and (pinned or default_unknown):
                plan.filed[node, self.name] = None
            elif stored is not None and (node in self.declared or stored != self.key.default):
                plan.filed[node, self.name] = stored


def _is_empty(value: Value | None) -> bool:
    return value is None or value in ("", ())
