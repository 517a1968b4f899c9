from dataclasses import replace
from datetime import UTC, datetime, timedelta

from brokerconfig.runtime.certificates import TlsFiles, issue, trusts, usable_until

NOW = datetime(2027, 1, 1, tzinfo=UTC)
YEAR = timedelta(days=365)
HOSTS = ["brokerconfig-webhook.brokerconfig.svc", "127.0.0.1"]


def test_a_renewal_trusts_its_predecessor_and_no_older_one() -> None:
    first = issue(HOSTS, NOW, YEAR)
    second = issue(HOSTS, NOW, YEAR, first.authorities)
    third = issue(HOSTS, NOW, YEAR, second.authorities)
    assert [trusts(third.authorities, each.chain) for each in (first, second, third)] == [False, True, True]


def test_an_expired_authority_is_dropped() -> None:
    first = issue(HOSTS, NOW, YEAR)
    assert not trusts(issue(HOSTS, NOW + 2 * YEAR, YEAR, first.authorities).authorities, first.chain)


def test_only_whole_credentials_for_every_host_are_usable() -> None:
    good = issue(HOSTS, NOW, YEAR)
    assert usable_until(good, HOSTS) == NOW + YEAR
    assert usable_until(good, [*HOSTS, "renamed.brokerconfig.svc"]) is None
    assert usable_until(replace(good, key=issue(HOSTS, NOW, YEAR).key), HOSTS) is None
    assert usable_until(replace(good, key=b"torn"), HOSTS) is None
    assert usable_until(TlsFiles(b"", b"", b""), HOSTS) is None
