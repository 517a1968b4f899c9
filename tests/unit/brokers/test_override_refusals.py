import pytest

from brokerconfig.catalog.findings import Finding
from brokerconfig.config import overrides
from tests.simulation.kafka import keys
from tests.simulation.scenarios import scenario


@pytest.mark.parametrize("broker", [None, "orders-1"], ids=["for all", "for one"])
@pytest.mark.parametrize(
    ("config", "reason"), [(keys.REFUSED, "Rejected"), (keys.TURNS_CLIENTS_AWAY, "RolledBack")]
)
@scenario
async def test_an_override_that_the_brokers_will_not_run_stalls_alone(world, config, reason, broker):
    world.override("bad", config, broker)
    await world.wait(20)
    assert (world.reason("bad"), world.holding("bad")) == (reason, {"Stalled"})
    assert (world.reason(), world.brokers()) == ("Applied", ["Applied"] * 3)

    world.configure({"compression.type": "zstd", "num.partitions": 3})
    await world.until("Applied")
    assert (world.running("num.partitions"), world.reason("bad")) == (["3"] * 3, reason)


@scenario
async def test_an_override_that_a_stricter_release_refuses_restarts_nobody(world, monkeypatch):
    def stricter(layer, catalog, expires):
        yield Finding("spec.config.compression.type", "is refused now", ("compression.type",))

    world.override("tuning", {"num.partitions": 3, "compression.type": "zstd"})
    await world.until(lambda: len(world.evictions) == 3 and world.is_applied())
    monkeypatch.setattr(overrides, "_check_keys", stricter)
    world.kill_operator()
    await world.wait(100)
    assert (len(world.evictions), world.reason()) == (3, "InvalidConfig")
    assert "BrokerOverride tuning is left out, and a restart would drop its num.partitions" in world.message()
