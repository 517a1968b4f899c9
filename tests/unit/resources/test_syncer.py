from unittest.mock import Mock

from brokerconfig.kube.cache import ClusterKey
from brokerconfig.resources.controller import syncer
from tests.unit.engines.fluxmq.specs import policy


def test_an_unread_edit_makes_the_keys_at_start_unknown_for_a_while(monkeypatch):
    read = policy("read", status={"observedGeneration": policy().generation})
    cache = Mock()
    cache.policies.ids_under.return_value = []
    cache.policies.get = {"shop/read": read, "shop/audit": policy()}.get
    monkeypatch.setattr(syncer, "_now", clock := Mock(return_value=100.0))
    one = syncer.QueueSyncer(Mock(), cache, ClusterKey("shop", "orders"), Mock(), Mock(), Mock())
    one._has_swept = True

    one.touch(["shop/read", "shop/gone"])
    assert one.at_start == {}
    one.touch(["shop/audit"])
    assert one.at_start is None
    clock.return_value = 110.0
    one.touch(["shop/audit"])
    assert one.at_start == {}
