from typing import Any

import pytest

from devtools.sandbox.storage import claims_to_expand, volumes_to_create, volumes_to_delete


def claim(uid: str, **spec: str) -> dict[str, Any]:
    return {
        "metadata": {"namespace": "default", "name": "data-orders-0", "uid": uid},
        "spec": {
            "storageClassName": "sandbox",
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "10Gi"}},
            **spec,
        },
    }


def test_a_claim_gets_one_volume_that_is_reserved_for_it() -> None:
    (volume,) = volumes_to_create([claim("a")], [])

    assert volume["spec"]["claimRef"] == claim("a")["metadata"]
    assert volume["spec"]["capacity"] == {"storage": "10Gi"}
    assert volumes_to_create([claim("a")], [volume]) == []


def test_a_new_claim_of_an_old_name_does_not_get_the_old_data() -> None:
    (old,) = volumes_to_create([claim("a")], [])
    (new,) = volumes_to_create([claim("b")], [old])

    assert new["spec"]["local"] != old["spec"]["local"]


def test_bound_claims_and_those_of_another_class_get_nothing() -> None:
    assert volumes_to_create([claim("a", volumeName="own"), claim("b", storageClassName="fast")], []) == []


@pytest.mark.parametrize(
    ("phase", "policy", "ours", "deleted"),
    [
        ("Released", "Delete", True, True),
        ("Bound", "Delete", True, False),
        ("Released", "Retain", True, False),
        ("Released", "Delete", False, False),
    ],
)
def test_only_our_released_volumes_are_deleted(phase: str, policy: str, ours: bool, deleted: bool) -> None:
    (volume,) = volumes_to_create([claim("a")], [])
    volume["status"] = {"phase": phase}
    volume["spec"]["persistentVolumeReclaimPolicy"] = policy
    if not ours:
        del volume["metadata"]["annotations"]

    assert volumes_to_delete([volume]) == (["pvc-a"] if deleted else [])


@pytest.mark.parametrize(
    ("namespace", "status", "restored"),
    [
        ("default", {"readyToUse": True, "restoreSize": "10Gi"}, True),
        ("default", {"readyToUse": True, "restoreSize": "11G"}, False),
        ("default", {}, False),
        ("other", {"readyToUse": True, "restoreSize": "10Gi"}, False),
    ],
)
def test_a_claim_waits_for_a_ready_snapshot_of_its_namespace_that_fits(namespace, status, restored):
    source = {"apiGroup": "snapshot.storage.k8s.io", "kind": "VolumeSnapshot", "name": "monday"}
    snapshot = {"metadata": {"namespace": namespace, "name": "monday"}, "status": status}

    assert bool(volumes_to_create([claim("a", dataSourceRef=source)], [], [snapshot])) == restored


@pytest.mark.parametrize(("capacity", "grows"), [("5Gi", True), ("10G", True), ("10240Mi", False)])
def test_a_claim_that_asks_for_more_than_it_has_is_expanded(capacity, grows):
    bound = claim("a") | {"status": {"phase": "Bound", "capacity": {"storage": capacity}}}

    assert bool(claims_to_expand([bound])) == grows
