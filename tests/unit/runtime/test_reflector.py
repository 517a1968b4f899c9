import pytest

from brokerconfig.kube.resources import PODS, Json, Resource
from brokerconfig.runtime.reflector import Reflector

Told = list[tuple[str, str | None]]


def pod(name: str, version: int, uid: str = "old") -> Json:
    return {"metadata": {"namespace": "ns", "name": name, "uid": uid, "resourceVersion": str(version)}}


def page(version: int, *items: Json, more: bool = False) -> Json:
    return {"metadata": {"resourceVersion": str(version), "continue": "next" * more}, "items": list(items)}


@pytest.fixture
def told() -> Told:
    return []


@pytest.fixture
def reflector(told: Told) -> Reflector:
    made = Reflector(PODS, lambda _, __, name, body: told.append((name, body and body["metadata"]["uid"])))
    made.listed(page(9, pod("a", 1), pod("b", 2)), first=True)
    told.clear()
    return made


def test_a_new_list_tells_only_the_difference_and_deletions_last(reflector: Reflector, told: Told) -> None:
    reflector.listed(page(20, pod("c", 15), more=True), first=True)
    assert told == [("c", "old")]
    reflector.listed(page(20, pod("b", 2)), first=False)
    assert told == [("c", "old"), ("a", None)]


def test_a_list_that_broke_off_hides_no_deletion(reflector: Reflector, told: Told) -> None:
    reflector.listed(page(20, pod("a", 1), more=True), first=True)
    reflector.listed(page(21, pod("b", 2)), first=True)
    assert told == [("a", None)]


def test_an_event_from_before_the_list_revives_nothing(reflector: Reflector, told: Told) -> None:
    reflector.listed(page(20, pod("b", 2)), first=True)
    reflector.changed(pod("a", 12), deleted=False)
    assert told == [("a", None)]


def test_a_replacement_survives_the_late_events_of_its_predecessor(reflector: Reflector, told: Told) -> None:
    reflector.changed(pod("a", 12, "new"), deleted=False)
    reflector.changed(pod("a", 10), deleted=False)
    reflector.changed(pod("a", 11), deleted=True)
    assert told == [("a", None), ("a", "new")]


def test_a_body_has_its_kind_and_no_managed_fields_and_may_fail_alone() -> None:
    bodies = []

    def observe(_: Resource, __: str, name: str, body: Json | None) -> None:
        if name == "bad":
            raise ValueError
        bodies.append(body)

    managed = pod("a", 1)
    managed["metadata"]["managedFields"] = []
    reflector = Reflector(PODS, observe)
    reflector.listed(page(9, pod("bad", 2), managed), first=True)

    assert reflector.filled
    assert bodies == [{"apiVersion": "v1", "kind": "Pod", **pod("a", 1)}]
