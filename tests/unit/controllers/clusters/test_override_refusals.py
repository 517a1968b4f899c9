import pytest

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
