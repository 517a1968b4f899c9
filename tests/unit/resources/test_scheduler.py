from brokerconfig.resources.controller.scheduler import BATCH_SIZE, Scheduler

MANY = [f"queue-{number}" for number in range(3 * BATCH_SIZE)]


def test_an_edit_does_not_wait_for_a_sweep():
    scheduler = Scheduler()
    scheduler.sweep(MANY, now=0)
    scheduler.prioritize({"edited": "shop"})
    assert scheduler.take(now=0) == ["edited"]
    assert scheduler.take(now=0) == MANY[:BATCH_SIZE]


def test_a_stream_of_edits_does_not_starve_the_sweep():
    scheduler = Scheduler()
    scheduler.sweep(MANY, now=0)
    for second in range(20):
        scheduler.prioritize({"edited": "shop"})
        assert scheduler.take(now=second)[0] == "edited"
    assert not scheduler.is_sweeping


def test_retries_slow_down_until_the_next_edit():
    scheduler, delays = Scheduler(), []
    for _ in range(4):
        scheduler.retry("stuck", now=0, at_most=1)
        delays.append(scheduler.next_due(now=0))
    assert delays == [0.25, 0.5, 1, 1]
    assert scheduler.take(now=0.5) == []

    scheduler.prioritize({"stuck": "shop"})
    scheduler.take(now=0.5)
    scheduler.retry("stuck", now=0, at_most=1)
    assert scheduler.next_due(now=0) == 0.25


def test_a_new_edit_goes_ahead_of_a_backlog_of_edits_which_still_moves():
    scheduler = Scheduler()
    scheduler.prioritize(dict.fromkeys(MANY, "shop"))

    for again in ("new", MANY[BATCH_SIZE]):
        scheduler.prioritize({again: "shop"})
        batch = scheduler.take(now=0)
        assert batch[0] == again

    assert not {*MANY[:BATCH_SIZE]} & {*scheduler.take(now=0), *scheduler.take(now=0)}
    assert not scheduler.has_edits


def test_a_team_with_few_edits_gets_a_batch_of_its_own_and_cannot_starve_a_backlog():
    scheduler, batches = Scheduler(), []
    scheduler.sweep(["swept"], now=0)
    scheduler.prioritize(dict.fromkeys(MANY, "bulk"))
    for _ in range(4):
        scheduler.prioritize({"one": "team"})
        batches.append(scheduler.take(now=60))
    assert batches[0] == batches[2] == ["one"]
    assert [len(batch) >= BATCH_SIZE and "one" in batch for batch in batches[1::2]] == [True, True]


def test_backlogs_share_a_batch_evenly_whichever_came_first():
    scheduler = Scheduler()
    for team in ("a", "b"):
        scheduler.prioritize({f"{team}.{name}": team for name in MANY})
    assert [name[0] for name in scheduler.take(now=0)].count("b") == BATCH_SIZE // 2


def test_with_more_teams_than_places_each_has_its_turn():
    scheduler, teams = Scheduler(), [f"team{number}" for number in range(2 * BATCH_SIZE)]
    scheduler.prioritize({f"{team}.{number}": team for team in teams for number in range(20)})
    assert {name.partition(".")[0] for _ in range(2) for name in scheduler.take(now=0)} == set(teams)


def test_in_mid_batch_only_other_teams_are_taken():
    scheduler = Scheduler()
    scheduler.prioritize(dict.fromkeys(MANY[:BATCH_SIZE], "bulk"))
    scheduler.take(now=0)
    scheduler.prioritize({"more": "bulk", "one": "team"})
    assert [scheduler.take_short() for _ in range(2)] == [["one"], []]
    assert scheduler.take(now=0) == ["more"]


def test_a_second_worker_gets_the_other_teams_edits_except_those_under_way():
    scheduler = Scheduler()
    scheduler.prioritize(dict.fromkeys(MANY, "bulk") | {"one": "team"})
    batch = scheduler.take(now=0, has_second_worker=True)
    assert len(batch) == BATCH_SIZE
    scheduler.prioritize({batch[0]: "team"})
    assert [scheduler.take_for_second_batch(batch.__contains__) for _ in range(2)] == [{"one": "team"}, {}]
    assert scheduler.take_for_second_batch(lambda name: False) == {batch[0]: "team"}
