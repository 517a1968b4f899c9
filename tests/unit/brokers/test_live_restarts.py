from tests.simulation.scenarios import scenario

EXCEPTIONS = {"max.connections.per.ip.overrides": "10.9.9.9:200"}


@scenario(booted=False)
async def test_an_old_approval_does_not_cover_the_restart_that_drops_a_live_key(world):
    await world.boot(EXCEPTIONS)
    world.rollout(approval="Manual")
    await world.wait(1)
    earlier = world.status()["revision"]
    world.annotate("brokerconfig.dev/approve", earlier)

    world.unset(EXCEPTIONS)
    await world.until("AwaitingApproval")
    assert world.status()["revision"] != earlier
    await world.wait(30)
    assert world.evictions == []

    world.approve()
    await world.until("Applied")
    assert len(world.evictions) == 3
    await world.wait(1)
    assert await world.stays_quiet()


@scenario(booted=False)
async def test_one_approval_covers_a_roll_in_which_only_the_first_broker_drops_a_live_key(world):
    await world.boot()
    world.rollout(approval="Manual")
    world.configure(EXCEPTIONS)
    await world.until("Applied")
    world.delete_pod("orders-1")
    await world.wait(5)
    await world.until(world.is_applied)

    world.unset(EXCEPTIONS)
    world.configure({"num.partitions": 3})
    await world.wait(2)
    world.approve()
    await world.until("Applied")
    assert world.evictions == ["orders-1", "orders-2", "orders-0"]


@scenario(booted=False)
async def test_declaring_the_key_again_withdraws_the_restart_and_its_revision(world):
    await world.boot(EXCEPTIONS)
    world.rollout(approval="Manual")
    await world.wait(1)
    earlier = world.status()["revision"]
    world.unset(EXCEPTIONS)
    await world.until("AwaitingApproval")

    world.configure(EXCEPTIONS)
    await world.until("Applied")
    assert (world.status()["revision"], world.evictions) == (earlier, [])
