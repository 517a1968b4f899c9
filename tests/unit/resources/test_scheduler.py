from brokerconfig.resources.controller.scheduler import BATCH_SIZE, Scheduler

MANY = [f"queue-{number}" for number in range(3 * BATCH_SIZE)]


def test_an_edit_does_not_wait_for_a_sweep():
    scheduler = Scheduler()
    scheduler.sweep(MANY, now=0)
    scheduler.prioritize(["edited"])
    assert scheduler.take(now=0) == ["edited"]
    assert scheduler.take(now=0) == MANY[:BATCH_SIZE]


def test_a_stream_of_edits_does_not_starve_the_sweep():
    scheduler = Scheduler()
    scheduler.sweep(MANY, now=0)
    for second in range(20):
        scheduler.prioritize(["edited"])
        assert scheduler.take(now=second)[0] == "edited"
    assert not scheduler.is_sweeping


def test_retries_slow_down_until_the_next_edit():
    scheduler, delays = Scheduler(), []
    for _ in range(4):
        scheduler.retry("stuck", now=0, at_most=1)
        delays.append(scheduler.next_due(now=0))
    assert delays == [0.25, 0.5, 1, 1]
    assert scheduler.take(now=0.5) == []

    scheduler.prioritize(["stuck"])
    scheduler.take(now=0.5)
    scheduler.retry("stuck", now=0, at_most=1)
    assert scheduler.next_due(now=0) == 0.25


def test_a_new_edit_goes_ahead_of_a_backlog_of_edits_which_still_moves():
    scheduler = Scheduler()
    scheduler.prioritize(MANY)

    for again in ("new", MANY[BATCH_SIZE]):
        scheduler.prioritize([again])
        batch = scheduler.take(now=0)
        assert batch[0] == again

    assert not {*MANY[:BATCH_SIZE]} & {*scheduler.take(now=0), *scheduler.take(now=0)}
    assert not scheduler.has_edits
