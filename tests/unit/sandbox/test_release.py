import pytest

from devtools.sandbox.release import crashing


@pytest.mark.parametrize(
    ("image", "restarts", "state", "expected"),
    [
        ("new", 2, "waiting", ["operator"]),
        ("new", 1, "waiting", []),
        ("new", 5, "running", []),
        ("old", 5, "waiting", []),
    ],
)
def test_up_gives_up_only_on_repeated_crashes_of_the_new_image(
    image: str, restarts: int, state: str, expected: list[str]
) -> None:
    pod = {
        "metadata": {"name": "operator"},
        "spec": {"containers": [{"image": image}]},
        "status": {"containerStatuses": [{"restartCount": restarts, "state": {state: {}}}]},
    }

    assert crashing([pod], "new") == expected
