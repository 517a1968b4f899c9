import math
from unittest.mock import AsyncMock, Mock

import pytest

from brokerconfig.engines.kafka.admin import broker_session, quotas
from brokerconfig.engines.observations import UnreachableError

DENIED = UnreachableError("denied")


@pytest.mark.parametrize(("quorum", "agree"), [([DENIED, Mock(in_step={1, 2})], True), ([DENIED] * 3, False)])
async def test_a_stale_broker_is_left_out_if_the_quorum_can_be_read(monkeypatch, quorum, agree):
    monkeypatch.setattr(broker_session, "read_quorum", AsyncMock(side_effect=quorum))
    monkeypatch.setattr(
        quotas, "_describe", AsyncMock(side_effect=lambda peer: {("user=a", "rate"): peer.rate})
    )
    admin = quotas.KafkaQuotaAdmin()
    admin._peers = [Mock(node=Mock(id=id), rate=rate, is_external=False) for id, rate in enumerate([5, 7, 7])]

    rate = (await admin.read())["user=a"]["rate"]

    assert rate == 7 if agree else math.isnan(rate)
