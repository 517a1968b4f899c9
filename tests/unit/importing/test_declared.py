import base64
from dataclasses import replace

import pytest

from brokerconfig.engines.importing import CannotImportError
from brokerconfig.importing.declared import require_rest
from brokerconfig.state.ledger import encode
from tests.unit.engines.rocketmq.model import Model


class Client:
    def __init__(self, ledger):
        self.ledger = ledger

    async def get(self, resource, namespace, name):
        return self.ledger and {
            "metadata": {"labels": {"brokerconfig.dev/cluster": "orders"}},
            "data": {"ledger.json.gz": base64.b64encode(encode(self.ledger))},
        }


async def test_a_cluster_is_not_imported_while_a_master_is_drained_for_its_restart():
    model = Model("rocketmq")
    await require_rest(Client(model.ledger), model.cluster)

    model.config["sendMessageThreadPoolNums"] = 3
    model.settle(until=lambda: model.permissions().get("a-0") == 4)
    status = {"brokers": [broker.model_dump(mode="json") for broker in model.planned.brokers]}
    reported = replace(model.cluster, manifest=replace(model.cluster.manifest, status=status))

    for ledger, cluster in ((model.ledger, model.cluster), (None, reported)):
        with pytest.raises(CannotImportError, match="the operator is restarting a-0"):
            await require_rest(Client(ledger), cluster)
