import pytest

from brokerconfig.engines.kafka.admin.users.passwords import PasswordWatch
from brokerconfig.engines.kafka.admin.users.scram import Credential
from brokerconfig.engines.kafka.admin.users.trials import Trial
from brokerconfig.engines.observations import UnreachableError

OURS = Credential("SCRAM-SHA-512", 4099, b"salt", b"salted")
LOGIN = {"a": ("secret", 4099)}


class Brokers:
    def __init__(self, answer):
        self.answer, self.now, self.tried = answer, 0, []
        self.watch = PasswordWatch(lambda: self.now)

    async def sweep(self, logins, after=30):
        self.now += after
        return await self.watch.matching(logins, self.try_login)

    async def try_login(self, name, password, known):
        self.tried.append(name)
        if self.answer is None:
            raise UnreachableError("does not answer")
        return self.answer


async def test_a_few_logins_are_tried_in_every_sweep_but_not_when_just_set():
    brokers = Brokers(Trial(True, OURS))
    brokers.watch.note_set("a", "secret", OURS)
    for after in (0, 1, 1):
        assert await brokers.sweep(LOGIN, after) == {"a"}
    assert brokers.tried == ["a", "a"]
    brokers.answer = Trial(False, OURS)
    assert not await brokers.sweep(LOGIN)


async def test_many_logins_take_turns_within_a_budget():
    brokers, logins = Brokers(Trial(True, OURS)), {str(at): LOGIN["a"] for at in range(100)}
    for _ in range(4):
        assert await brokers.sweep(logins, 1) == set(logins)
    assert sorted(brokers.tried) == sorted(logins)
    brokers.tried.clear()
    await brokers.sweep(logins)
    assert not brokers.tried
    for _ in range(13):
        await brokers.sweep(logins, 200)
    assert (len(brokers.tried), len(set(brokers.tried))) == (104, 100)


@pytest.mark.parametrize(
    "answer",
    [None, Trial(False), Trial(False, Credential("SCRAM-SHA-512", 4111, b"", b"")), Trial(False, OURS)],
    ids=["no-answer", "unknown-user", "earlier-password", "refuses-what-we-set"],
)
async def test_a_trial_that_proves_nothing_causes_no_write(answer):
    brokers = Brokers(answer)
    brokers.watch.note_set("a", "secret", OURS)
    assert await brokers.sweep(LOGIN) == {"a"}
    assert brokers.tried


async def test_without_trials_a_change_on_either_side_still_shows():
    brokers = Brokers(None)
    assert await brokers.sweep(LOGIN) == {"a"}
    assert not await brokers.sweep({"a": ("edited", 4099)})
    assert not await brokers.sweep({"b": ("secret", 4096)})
    brokers.watch.note_attempt(["c"])
    assert not await brokers.sweep({"c": ("secret", 4099)})
