from brokerconfig.controllers.queues.agenda import BATCH_SIZE, Agenda

MANY = [f"queue-{number}" for number in range(3 * BATCH_SIZE)]


def test_an_edit_does_not_wait_for_a_sweep():
    agenda = Agenda()
    agenda.sweep(MANY, now=0)
    agenda.hurry(["edited"])
    assert agenda.take(now=0) == ["edited"]
    assert agenda.take(now=0) == MANY[:BATCH_SIZE]


def test_a_stream_of_edits_does_not_starve_the_sweep():
    agenda = Agenda()
    agenda.sweep(MANY, now=0)
    for second in range(20):
        agenda.hurry(["edited"])
        assert agenda.take(now=second)[0] == "edited"
    assert not agenda.is_sweeping


def test_retries_slow_down_until_the_next_edit():
    agenda, delays = Agenda(), []
    for _ in range(4):
        agenda.retry("stuck", now=0, at_most=1)
        delays.append(agenda.next_due(now=0))
    assert delays == [0.25, 0.5, 1, 1]
    assert agenda.take(now=0.5) == []

    agenda.hurry(["stuck"])
    agenda.take(now=0.5)
    agenda.retry("stuck", now=0, at_most=1)
    assert agenda.next_due(now=0) == 0.25


def test_a_new_edit_goes_ahead_of_a_backlog_of_edits_which_still_moves():
    agenda = Agenda()
    agenda.hurry(MANY)

    for again in ("new", MANY[BATCH_SIZE]):
        agenda.hurry([again])
        batch = agenda.take(now=0)
        assert batch[0] == again

    assert not {*MANY[:BATCH_SIZE]} & {*agenda.take(now=0), *agenda.take(now=0)}
    assert not agenda.has_edits
