"""What a pass asks of an external cluster, and of nobody else."""

from unittest.mock import AsyncMock

from brokerconfig.api.status import Reason
from brokerconfig.brokers.observe import observing
from brokerconfig.brokers.observe.snapshots import Snapshot
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.discovery import Discovery, Member
from brokerconfig.engines.interface import Admin
from brokerconfig.platforms.external.hosts import AnyHost
from brokerconfig.platforms.external.platform import Attachment
from brokerconfig.platforms.external.topology import ExternalBrokers
from brokerconfig.state.ledger import Ledger
from brokerconfig.state.store import StoredLedger
from tests.unit.specs import NOW, external


async def test_a_rotation_that_began_in_pools_dials_no_listener_of_an_external_broker(monkeypatch):
    monkeypatch.setattr(observing, "read_certificates", read := AsyncMock())
    admin = AsyncMock(Admin)
    admin.read.return_value = {}
    stored = StoredLedger(Ledger(replaced_certificates=("old",)), None)
    snapshot = Snapshot(stored, ExternalBrokers(), {}, {}, [], {}, {})

    await observing.observe(Attachment(AnyHost()), admin, read_cluster(external()), snapshot, [], NOW, True)

    read.assert_not_called()


async def test_a_cluster_that_tells_no_id_is_not_attached_to():
    admin = AsyncMock(Admin)
    admin.discover.return_value = Discovery("", [Member("1", 1, ("broker",))])

    topology, pods = await Attachment(AnyHost()).members(read_cluster(external()), Ledger(), {}, admin)

    assert ([problem.reason for problem in topology.trouble], pods) == ([Reason.UNSUPPORTED], {})
