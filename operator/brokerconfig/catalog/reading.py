"""One `config` map, from what was written to typed values under their head keys."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from brokerconfig.catalog import suggestions, values
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.flattening import SECRET_KEY_REF, flatten, path_of
from brokerconfig.catalog.keys import Catalog, Key, Mode
from brokerconfig.catalog.remembering import remembering
from brokerconfig.catalog.units import amount
from brokerconfig.catalog.values import BadValueError, Type, Value, show

_SECRET_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")
_SECRET_KEY = re.compile(r"[-._A-Za-z0-9]{1,253}")
RESERVED_PREFIX = "brokerconfig."
RESERVED_REFERENCE = "${brokerconfig:"

# A search takes milliseconds, so a map full of unknown keys must not get one for each.
MAX_SEARCHES = 20
_NEARLY_THE_SAME = 0.93
_MEANT = re.compile(r"did you mean (\S+)\?$")
_COUNT = re.compile(r"[1-9][0-9]{0,9}")
_TIME_WORDS = {"ms": "ms", "sec": "s", "secs": "s", "seconds": "s", "minutes": "m", "hours": "h", "days": "d"}
_IN_THE_CLEAR = "is sensitive, and would stand in a ConfigMap in the clear"
_IDENTITY = "is part of a broker's identity, which follows from the pools (roles, firstId); remove it"


@dataclass(frozen=True, slots=True, order=True)
class SecretKey:
    """`secretKeyRef`: a value that is one key of a Secret."""

    name: str
    key: str

    def __str__(self) -> str:
        return f"{self.name}/{self.key}"

    @classmethod
    def read(cls, raw: Mapping[str, object]) -> "SecretKey":
        match raw[SECRET_KEY_REF]:
            case {"name": str(name), "key": str(key), **rest} if len(raw) == 1 and not rest:
                if _SECRET_NAME.fullmatch(name) and _SECRET_KEY.fullmatch(key):
                    return cls(name, key)
        raise BadValueError("must be {secretKeyRef: {name: <a Secret>, key: <one of its keys>}}, and no more")


@dataclass(frozen=True, slots=True)
class Reading:
    values: dict[str, Value] = field(default_factory=dict)
    """By head key. A key with a fault is left out."""
    paths: dict[str, str] = field(default_factory=dict)
    """The field in which each of them was written."""
    secrets: dict[str, SecretKey] = field(default_factory=dict)
    """The keys whose values are in Secrets. `values` has only the Secret's name for them."""
    faults: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)


def read_config(
    catalog: Catalog, raw: Mapping[str, object], path: str, allow_unknown: Sequence[str] = ()
) -> Reading:
    flat = flatten(raw, path, catalog.named_lists)
    reader = _Reader(catalog, path, allow_unknown, {name for name, _ in flat.entries})
    reader.reading.faults.extend(flat.faults)
    for name, value in flat.entries:
        reader.read(name, value)
    return reader.finish()


def read_value(key: Key, raw: object) -> Value:
    """One value, in the key's own unit. Raises BadValueError, which never quotes a sensitive value."""
    if key.sensitive:
        return _reference(raw)
    if key.prepare:
        raw = key.prepare(raw)
    if key.type is Type.STRING:
        raw = _as_choice(raw, key.allowed.choices)
    value = key.allowed.spell(values.parse(raw, key.type, key.unit))
    if objection := key.allowed.objection(value):
        raise BadValueError(objection)
    return value


@remembering
def read_named(raw: object, catalog: Catalog, name: str) -> Value:
    """As `read_value`, for a name that the catalog has."""
    key = catalog.find(name)
    assert key
    return read_value(key, raw)


def typed(key: Key, raw: object) -> Value | None:
    """In the spelling that admission gives it, with no check of its range. None if it is of another type."""
    try:
        return key.allowed.spell(values.parse(key.prepare(raw) if key.prepare else raw, key.type))
    except BadValueError:
        return None


def _reference(raw: object) -> Value:
    if isinstance(raw, str) and values.REFERENCE.fullmatch(raw.strip()):
        return values.parse(raw, Type.STRING)
    raise BadValueError(
        f"{_IN_THE_CLEAR}; write a secretKeyRef, or a reference that the broker resolves, "
        "such as ${env:NAME}"
    )


def _as_choice(raw: object, choices: tuple[str, ...]) -> object:
    """Undo YAML's reading of `off` as false, or of `04` as 4, where only one choice can be meant."""
    if not choices or not isinstance(raw, bool | int):
        return raw
    if isinstance(raw, bool):
        meant = [choice for choice in choices if values.TRUTH_WORDS.get(choice.lower()) is raw]
    else:
        meant = [choice for choice in choices if choice.isdecimal() and int(choice) == raw]
    if len(meant) > 1:
        return raw
    return meant[0] if meant else values.parse_untyped(raw)


class _Reader:
    def __init__(
        self, catalog: Catalog, path: str, allow_unknown: Sequence[str], written: Collection[str]
    ) -> None:
        self.reading = Reading()
        self._written = written
        self._catalog = catalog
        self._path = path
        self._allow_unknown = allow_unknown
        self._spellings: dict[str, str] = {}
        self._searches = 0

    def read(self, name: str, raw: object) -> None:
        key = self._catalog.find(name)
        if key is None and raw == {}:
            return  # a branch of a nested map, with nothing left in it
        head = key.head if key and key.head else name
        try:
            self._check_name(name, key, raw)
            if isinstance(raw, Mapping) and SECRET_KEY_REF in raw:
                value: Value = self._secret(head, key, raw)
            elif RESERVED_REFERENCE in str(raw):
                raise BadValueError("refers to the operator's own provider; write a secretKeyRef instead")
            elif key and key.sensitive and not self._catalog.resolves_references:
                raise BadValueError(f"{_IN_THE_CLEAR}; write a secretKeyRef")
            elif key:
                value = self._in_head_unit(key, read_named(raw, self._catalog, name))
            else:
                value = values.parse_untyped(raw)
            self._keep(name, head, value, secret=key is None or key.sensitive)
        except BadValueError as error:
            self.reading.faults.append(Finding(path_of(self._path, name), str(error), (head,)))
            return
        if caution := key.caution if key else self._resemblance(name):
            self.reading.warnings.append(Finding(path_of(self._path, name), caution, (head,)))

    def finish(self) -> Reading:
        for fault in self.reading.faults:
            for head in fault.keys:
                self.reading.values.pop(head, None)
                self.reading.paths.pop(head, None)
                self.reading.secrets.pop(head, None)
        return self.reading

    def _secret(self, head: str, key: Key | None, raw: Mapping[str, object]) -> str:
        if key and not (key.sensitive or key.may_be_secret):
            raise BadValueError(
                "is not sensitive, and a broker shows it to all who ask; write the value itself"
            )
        self.reading.secrets[head] = SecretKey.read(raw)
        return str(self.reading.secrets[head])

    def _check_name(self, name: str, key: Key | None, raw: object) -> None:
        if name.startswith(RESERVED_PREFIX):
            raise BadValueError(f"keys that begin with {RESERVED_PREFIX!r} are the operator's own; remove it")
        if key and key.mode is Mode.DERIVED:
            raise BadValueError(key.instead or _IDENTITY)
        if key is None and not any(fnmatchcase(name, glob) for glob in self._allow_unknown):
            raise BadValueError(f"is not a key of {self._catalog.title}; {self._way_out(name, raw)}")

    def _way_out(self, name: str, raw: object) -> str:
        if advice := self._catalog.advice(name):
            named = _MEANT.search(advice)
            return f"{advice}{self._caveat(name, raw, named[1])}" if named else advice
        if self._may_search() and (meant := suggestions.closest(self._catalog, name)):
            return f"did you mean {meant}?{self._caveat(name, raw, meant)}"
        if any(key.name.startswith(f"{name}.") for key in self._catalog):
            return "it is only the beginning of some; write the whole name"
        return self._catalog.last_resort

    def _caveat(self, name: str, raw: object, meant: str) -> str:
        """What else must change with the name. It quotes only a number: the value may be a secret."""
        key = self._catalog.find(meant)
        if key is None or key.sensitive or isinstance(raw, Mapping):
            return ""
        if key.mode is Mode.DERIVED:
            return " The operator sets that, so remove it"
        if meant in self._written:
            return " That is set already, so keep one"
        suffix = _TIME_WORDS.get(re.split(r"[._-]", name.lower())[-1])
        if (
            suffix
            and key.unit
            and _COUNT.fullmatch(str(raw))
            and amount(f"1{suffix}", key.unit) not in (None, 1)
        ):
            return f" That counts {key.unit.value}, so write {raw}{suffix}"
        try:
            read_value(key, raw)
        except BadValueError as error:
            rule = re.match(r"must be .*?(?=, not |, but )", str(error))
            return f" Its value {rule[0] if rule else 'must change too'}"
        return ""

    def _resemblance(self, name: str) -> str:
        if self._may_search() and (meant := suggestions.closest(self._catalog, name, _NEARLY_THE_SAME)):
            return f"passes as an unknown key because of allowUnknownKeys; did you mean {meant}?"
        return ""

    def _may_search(self) -> bool:
        self._searches += 1
        return self._searches <= MAX_SEARCHES

    def _in_head_unit(self, key: Key, value: Value) -> Value:
        head = self._catalog.find(key.head) if key.head else None
        if head is None:
            return value
        synonym = next(synonym for synonym in head.synonyms if synonym.name == key.name)
        return read_value(head, synonym.to_head(value))

    def _keep(self, name: str, head: str, value: Value, secret: bool) -> None:
        if head not in self._spellings:
            self._spellings[head] = name
            self.reading.values[head] = value
            self.reading.paths[head] = path_of(self._path, name)
        elif not values.same(first := self.reading.values[head], value):
            other = self._spellings[head]
            twice = "is written twice" if other == name else f"is the same setting as {other}"
            both = "" if secret else f" ({head} would be {show(value)} or {show(first)})"
            raise BadValueError(f"{twice}, and the two disagree{both}; keep one")
