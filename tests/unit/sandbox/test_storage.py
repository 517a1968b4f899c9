from typing import Any

import pytest

from devtools.sandbox.storage import volumes_to_create, volumes_to_delete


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
