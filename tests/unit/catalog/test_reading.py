from collections.abc import Mapping
from typing import Any

import pytest

from brokerconfig.catalog import flattening
from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.keys import Catalog, Key, Mode, Synonym
from brokerconfig.catalog.reading import Reading, SecretKey, read_config
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import Type

CATALOG = Catalog(
    "1.0",
    [
        Key("io.worker.threads", Type.INTEGER, 8, allowed=Allowed(minimum=1, maximum=2**31)),
        Key(
            "keep.ms",
            Type.INTEGER,
            unit=Unit.MILLISECONDS,
            allowed=Allowed(minimum=1, also=(-1,)),
            synonyms=(Synonym("keep.hours", 3_600_000),),
        ),
        Key("keep.hours", Type.INTEGER, unit=Unit.HOURS, head="keep.ms"),
        Key("flush", Type.STRING, allowed=Allowed(choices=("off", "Sync"))),
        Key("deleteWhen", Type.STRING, allowed=Allowed(choices=("04", "05"))),
        Key("peers", Type.LIST, allowed=Allowed(pattern=r"\w+:\d+", form="host:port")),
        Key("id", Type.INTEGER, mode=Mode.DERIVED),
        Key("password", Type.STRING, sensitive=True),
        Key("old", Type.BOOLEAN, caution="is deprecated"),
    ],
)


def read(raw: Mapping[Any, object], *allow_unknown: str) -> Reading:
    return read_config(CATALOG, raw, "spec.config", allow_unknown)


def only_fault(raw: Mapping[Any, object], *allow_unknown: str) -> str:
    reading = read(raw, *allow_unknown)
    assert reading.values == {}
    [fault] = reading.faults
    return str(fault)


def test_nested_maps_and_dotted_keys_are_the_same() -> None:
    assert read({"io": {"worker.threads": "4"}}) == read({"io.worker.threads": 4})


def test_all_faults_come_at_once_and_the_sound_keys_are_kept() -> None:
    reading = read({"io.worker.threads": 0, "flsh": "off", "old": None, "peers": "a:1"})
    assert [str(fault) for fault in reading.faults] == [
        "spec.config.io.worker.threads: must be at least 1, not 0",
        "spec.config.flsh: is not a key of version 1.0; did you mean flush?",
        "spec.config.old: has no value; give it one, or remove the key",
    ]
    assert reading.values == {"peers": ("a:1",)}


@pytest.mark.parametrize(
    ("name", "meant"), [("IO_WORKER_THREADS", "io.worker.threads"), ("deletewhen", "deleteWhen")]
)
def test_a_name_in_another_style_is_recognised(name: str, meant: str) -> None:
    assert f"did you mean {meant}?" in only_fault({name: 1})


def test_a_synonym_folds_into_its_head_and_keeps_its_own_path() -> None:
    reading = read({"keep.hours": 72})
    assert reading.values == {"keep.ms": 259_200_000}
    assert reading.paths == {"keep.ms": "spec.config.keep.hours"}


def test_no_limit_is_not_scaled() -> None:
    assert read({"keep.hours": -1}).values == {"keep.ms": -1}


def test_a_synonym_is_held_to_its_heads_range() -> None:
    assert "at least 1 or -1" in only_fault({"keep.hours": 0})


def test_two_spellings_must_agree() -> None:
    assert read({"keep.hours": 72, "keep.ms": "3d"}).faults == []
    assert "same setting as keep.hours" in only_fault({"keep.hours": 72, "keep.ms": "4d"})
    assert "written twice" in only_fault({"keep": {"ms": 1}, "keep.ms": 2})


@pytest.mark.parametrize(
    ("name", "raw", "value"), [("flush", False, "off"), ("flush", "SYNC", "Sync"), ("deleteWhen", 4, "04")]
)
def test_a_choice_is_accepted_where_its_meaning_is_certain(name: str, raw: object, value: str) -> None:
    assert read({name: raw}).values == {name: value}


def test_a_wrong_choice_lists_the_right_ones() -> None:
    assert only_fault({"flush": True}).endswith("must be one of off, Sync, not true")


def test_allowed_unknown_keys_pass_as_text() -> None:
    assert read({"my": {"plugin": {"size": 3}}}, "my.plugin.*").values == {"my.plugin.size": "3"}
    assert "is not a key" in only_fault({"my.other": 3}, "my.plugin.*")


def test_a_wide_glob_does_not_hide_a_typo() -> None:
    [warning] = read({"io.worker.thread": 3}, "*").warnings
    assert "did you mean io.worker.threads?" in warning.message


@pytest.mark.parametrize(
    ("name", "reason"), [("id", "identity"), ("brokerconfig.revision", "operator's own")]
)
def test_no_glob_opens_a_reserved_name(name: str, reason: str) -> None:
    assert reason in only_fault({name: 1}, "*")


def test_a_keys_caution_is_a_warning() -> None:
    reading = read({"old": True})
    assert (reading.faults, [str(each) for each in reading.warnings]) == (
        [],
        ["spec.config.old: is deprecated"],
    )


def test_a_sensitive_key_takes_a_reference() -> None:
    assert read({"password": "${env:PASSWORD}"}).values == {"password": "${env:PASSWORD}"}


@pytest.mark.parametrize(
    "raw",
    [
        {"password": "hunter2"},
        {"password": ["hunter2"]},
        {"password": "hunter2${env:REST}"},
        {"pasword": "hunter2"},
        {"password=hunter2": None},
        {"my.token": "hunter2", "my": {"token": "hunter2!"}},
    ],
)
def test_a_secret_is_refused_without_being_repeated(raw: dict[str, object]) -> None:
    assert "hunter2" not in only_fault(raw, "my.*")


@pytest.mark.parametrize("name", ["password", "my.token"])
def test_a_sensitive_or_unknown_key_may_come_from_a_secret(name: str) -> None:
    reading = read({name: {"secretKeyRef": {"name": "a", "key": "b"}}}, "my.*")

    assert (reading.faults, reading.secrets) == ([], {name: SecretKey("a", "b")})


@pytest.mark.parametrize(
    "source", [None, {"name": "a"}, {"name": "..", "key": "b"}, {"name": "a", "key": "b", "x": 1}]
)
def test_a_malformed_secret_key_ref_is_shown_its_form(source: object) -> None:
    assert "must be {secretKeyRef: {name:" in only_fault({"password": {"secretKeyRef": source}})


def test_placeholders_pass_in_text_and_lists_only() -> None:
    assert read({"peers": "$(POD_FQDN):1"}).values == {"peers": ("$(POD_FQDN):1",)}
    assert "must be host:port" in only_fault({"peers": "$(POD_FQDN):1,b"})
    assert "only in text and lists" in only_fault({"io.worker.threads": "$(ORDINAL)"})


@pytest.mark.parametrize("name", ["a\nid", "a\n", "a b", "#a", "a..b", "", "é", "$(id)", "a" * 300, 7, True])
def test_a_name_that_is_unsafe_in_a_file_is_refused(name: object) -> None:
    assert only_fault({name: "x"}, "*").isprintable()


def test_too_many_keys_are_one_fault() -> None:
    assert "more than 2000 keys" in only_fault({f"k{index}": 1 for index in range(50_000)})


def test_maps_multiplied_by_aliases_are_not_walked_to_the_end() -> None:
    raw: dict[str, object] = {}
    for _ in range(12):
        raw = {f"k{index}": raw for index in range(10)}
    assert "more than 2000 keys" in only_fault(raw)


def test_a_map_that_holds_itself_is_too_deep() -> None:
    raw: dict[str, object] = {}
    raw["a"] = raw
    assert "nested more than" in only_fault(raw)


def test_sizes_are_limited_for_one_value_and_for_all() -> None:
    longest = "x" * flattening.MAX_VALUE_BYTES
    assert read({"a": longest}, "*").faults == []
    assert "longer than" in only_fault({"a": longest[1:] + "é"}, "*")
    assert "larger than" in only_fault({f"k{index}": longest for index in range(9)}, "*")


def test_only_the_first_unknown_keys_get_a_search() -> None:
    faults = read({f"io.worker.threads{index}": 1 for index in range(500)}).faults
    assert len(faults) == 500
    assert sum("did you mean" in fault.message for fault in faults) == 20
