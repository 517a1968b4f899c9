"""Limits through the real operator and its webhook, with the defaults of an external cluster."""

from tests.apiserver.external.attached import TEAM
from tests.apiserver.queues.brokers import HOST, VERSION


def test_apply_warns_of_what_then_stalls(attached, ports):
    first, second = (f"{attached.name}-{name}" for name in "ab")
    grant = {"namespaceSelector": {}, "queues": [f"{attached.name}-*"]}
    attached.attach(f"{HOST}:{ports[0]}", version=VERSION)
    refusal = attached.edit(check=False, queueAccess=[{**grant, "limits": {"maxAge": "7"}}])
    assert "spec.queueAccess[0].limits.maxAge" in refusal.stderr
    attached.edit(queueAccess=[{**grant, "limits": {"partitions": 3, "maxAge": "7d"}}])
    attached.until("Applied")

    assert "NotPermitted" not in attached.policy(first, TEAM, replicas=3, partitions=2).stderr
    attached.until("Applied", f"queuepolicy/{first}", namespace=TEAM)
    assert "would have 4 partitions" in attached.policy(second, TEAM, replicas=3, partitions=2).stderr
    attached.until("NotPermitted", f"queuepolicy/{second}", "would have 4 partitions", namespace=TEAM)
    attached.edit(queueAccess=[{**grant, "limits": {"partitions": 4}}])
    attached.until("Applied", f"queuepolicy/{second}", namespace=TEAM)
