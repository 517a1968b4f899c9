import re

from devtools import REPO


def test_every_example_is_named_by_a_test_that_has_a_cluster():
    tiers = (REPO / "tests" / tier for tier in ("apiserver", "e2e"))
    tests = "".join(path.read_text() for tier in tiers for path in tier.rglob("*.py"))

    named = set(re.findall(r"""["']([a-z-]+)["']""", tests))

    assert [path.name for path in (REPO / "examples").iterdir() if path.name not in named] == []
