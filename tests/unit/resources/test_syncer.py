from unittest.mock import Mock

from brokerconfig.resources.controller import syncer
from tests.unit.engines.fluxmq.specs import policy


def test_an_unread_edit_makes_a_kind_not_current_for_a_while(monkeypatch):
    read = policy("read", status={"observedGeneration": policy().generation})
    kind = Mock(ids=list, manifest={"shop/read": read, "shop/audit": policy()}.get)
    kind.name = "queues"
    monkeypatch.setattr(syncer, "_now", clock := Mock(return_value=100.0))
    queues = syncer.Syncer(Mock(), Mock(), kind, Mock(), Mock())
    queues._has_swept = True

    queues.touch(["shop/read", "shop/gone"])
    assert queues.progress.is_current
    queues.touch(["shop/audit"])
    assert not queues.progress.is_current
    kind.publish.assert_called_once_with(queues.progress)
    clock.return_value = 110.0
    queues.touch(["shop/audit"])
    assert queues.progress.is_current
