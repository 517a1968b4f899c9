import re
from dataclasses import replace

import pytest

from brokerconfig.admission.approvals import of_annotation
from brokerconfig.api.names import APPROVE_ANNOTATION
from tests.unit.admission.test_clusters import judge, running
from tests.unit.specs import cluster

MANUAL = {"approval": "Manual"}


def approving(manifest, revision):
    return replace(manifest, annotations={APPROVE_ANNOTATION: revision})


@pytest.mark.parametrize(
    ("approved", "observed", "is_warned"),
    [("abd", 1, True), (" abc ", 1, False), ("earlier", 1, False), ("", 1, False), ("abd", 0, False)],
)
def test_a_new_approval_is_compared_with_the_revision_in_a_current_status(approved, observed, is_warned):
    status = {"observedGeneration": observed, "revision": "abc"}
    old = approving(replace(cluster(rollout=MANUAL), generation=1, status=status), "earlier")

    said = list(map(str, of_annotation(approving(old, approved), old)))

    assert ["abd approves nothing, since the revision is abc" in text for text in said] == [True] * is_warned


def test_an_approval_that_comes_with_an_edit_is_compared_with_the_revision_after_it():
    old, new = cluster(rollout=MANUAL), cluster({"num.partitions": 3}, rollout=MANUAL)

    warning = judge(approving(new, "abd"), old, ledger=running(old))[1][0]
    (revision,) = re.findall(r"abd approves nothing, since the revision is (\w+);", warning)
    assert "approv" not in str(judge(approving(new, revision), old, ledger=running(old))[1])
