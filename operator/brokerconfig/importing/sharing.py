"""Puts each setting at the widest level at which it holds: the cluster, a pool, or some brokers."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value, to_text
from brokerconfig.engines.entries import LOOPBACK
from brokerconfig.engines.interface import Engine
from brokerconfig.importing.pools import ImportedPool, PoolMember
from brokerconfig.importing.settings import ImportedSetting, ImportedSettings

_DIGITS = re.compile(r"([0-9]+)")
_Held = list[tuple[PoolMember, ImportedSetting]]


@dataclass(slots=True)
class Layout:
    pools: Sequence[ImportedPool]
    common: ImportedSettings = field(default_factory=dict)
    overrides: dict[str, ImportedSettings] = field(default_factory=dict)
    """By pod."""


def share(
    engine: Engine, catalog: Catalog, pools: Sequence[ImportedPool], of_one_role: Collection[str]
) -> Layout:
    layout = Layout(pools)
    members = [member for pool in pools for member in pool.members]
    for head in dict.fromkeys(head for member in members for head in member.settings):
        key = catalog.find(head)
        example = next(member.settings[head] for member in members if head in member.settings)
        is_cluster_wide = key is not None and key.cluster_wide
        bases: list[tuple[ImportedPool, ImportedSetting | None]] = []
        for pool in pools:
            takers = [
                member
                for member in pool.members
                if head in member.settings
                or not (is_cluster_wide or engine.roles.turns_away(member.node, head, str(example.meaning)))
            ]
            if takers or (not pool.members and head in of_one_role):
                bases.append((pool, _within_pool(layout, head, takers)))
        given = [base for _, base in bases if base]
        if given and len(given) == len(bases) and all(base.is_like(given[0]) for base in given):
            layout.common[head] = _joined(given)
        else:
            for pool, base in bases:
                pool.config |= {head: base} if base else {}
    for member in members:
        for head, setting in member.pinned.items():
            layout.overrides.setdefault(member.node.name, {})[head] = setting
    return layout


def _within_pool(layout: Layout, head: str, takers: Sequence[PoolMember]) -> ImportedSetting | None:
    """The pool's setting. A broker that differs from it gets an override."""
    held = [(member, member.settings[head]) for member in takers if head in member.settings]
    for member, setting in held:
        _check_place(member, setting)
    held = [(member, setting) for member, setting in held if setting.entries[0].is_wanted]
    base = None
    if held and len(held) == len(takers):
        first = held[0][1]
        alike = all(setting.is_like(first) for _, setting in held)
        is_address = first.entries[0].for_any_pod is not None and bool(held[0][0].ip)
        if (not alike or (is_address and len(held) == 1)) and (template := _template(held)):
            return template
        usual = max(
            (setting for _, setting in held),
            key=lambda setting: sum(setting.is_like(other) for _, other in held),
        )
        base = _joined([setting for _, setting in held if setting.is_like(usual)])
        if is_address and len(base.entries) == 1 < len(held):
            # A pod that comes later must not take another's address.
            value = _typed_like(usual, usual.entries[0].for_any_pod)
            base = ImportedSetting(usual.name, value, value, [])
    for member, setting in held:
        if base is None or not setting.is_like(base):
            layout.overrides.setdefault(member.node.name, {})[head] = setting
    return base


def _check_place(member: PoolMember, setting: ImportedSetting) -> None:
    """Neither loopback nor the IP that a pod has today is an address to give to others."""
    entry, text = setting.entries[0], str(setting.value)
    if not member.ip:
        if LOOPBACK.search(text) and not entry.is_guard and "loopback" not in entry.reason:
            entry.keep("is on loopback, which reaches no further than the pod")
        if re.match(r"\W*/tmp/", text):
            entry.keep("is under /tmp, which a pod loses unless a volume is mounted there")
    elif entry.for_any_pod is not None and re.search(rf"(?<![0-9.]){re.escape(member.ip)}(?![0-9])", text):
        entry.derive("has the pod's IP, which changes; the operator writes the pod's name")


def _typed_like(setting: ImportedSetting, text: object) -> object:
    items = tuple(filter(None, map(str.strip, str(text).split(","))))
    return items if isinstance(setting.value, tuple) else str(text)


def _template(held: _Held) -> ImportedSetting | None:
    """One text with placeholders that gives each broker exactly its own."""
    first = held[0][1]
    if any(setting.is_secret or not isinstance(setting.value, str | tuple) for _, setting in held):
        return None
    texts = [to_text(cast(Value, setting.value)) for _, setting in held]
    members = [member for member, _ in held]
    for generalise in (_by_names, _by_numbers):
        if (text := generalise(members, texts)) and "$(" in text:
            for _, setting in held:
                setting.entries[0].translate(f"follows a pattern, and is now {text}")
            value = _typed_like(first, text)
            return replace(_joined([setting for _, setting in held]), value=value, meaning=value)
    return None


def _by_names(members: Sequence[PoolMember], texts: Sequence[str]) -> str | None:
    def generalised(member: PoolMember, text: str) -> str:
        for name, placeholder in ((member.node.fqdn, "$(POD_FQDN)"), (member.node.name, "$(POD_NAME)")):
            text = re.sub(rf"(?<![\w-]){re.escape(name)}(?!\w)", placeholder, text)
        return text

    found = set(map(generalised, members, texts))
    return found.pop() if len(found) == 1 and members[0].ip else None


def _by_numbers(members: Sequence[PoolMember], texts: Sequence[str]) -> str | None:
    placeholders = {
        tuple(str(member.node.ordinal) for member in members): "$(ORDINAL)",
        tuple(str(member.node.id) for member in members): "$(BROKER_ID)",
    }
    pieces = [_DIGITS.split(text) for text in texts]
    if len({len(parts) for parts in pieces}) > 1:
        return None
    columns = zip(*pieces, strict=True)
    merged = [column[0] if len(set(column)) == 1 else placeholders.get(column) for column in columns]
    return None if None in merged else "".join(map(str, merged))


def _joined(settings: Sequence[ImportedSetting]) -> ImportedSetting:
    return replace(settings[0], entries=[entry for setting in settings for entry in setting.entries])
