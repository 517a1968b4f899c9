"""What the search for another operator asks of Kubernetes, and what it makes of failures."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from brokerconfig.api.base import Manifest
from brokerconfig.api.problems import Problem
from brokerconfig.brokers.observe.other_operators import OtherOperatorLookup
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.observations import Feature, Report
from brokerconfig.kube.errors import error_for
from brokerconfig.members.observation import Observation
from brokerconfig.platforms.external.topology import ExternalBrokers
from brokerconfig.resources.reserved_queues import ReservedQueues

SPEC = {"engine": "kafka", "version": "4.3", "external": {"bootstrap": ["kafka.test.invalid:9092"]}}
PLAIN = {"listeners": ("PLAINTEXT://:9092",)}
STRIMZIS = {"listeners": ("REPLICATION-9091://:9091",), "inter.broker.listener.name": "REPLICATION-9091"}


class Client:
    def __init__(self, status=None, **operators):
        self.status, self.calls, self._operators = status, 0, operators

    async def pages(self, resource, namespace, selector):
        self.calls += 1
        if self.status:
            raise error_for(self.status, "list", {"message": "no"})
        body = {"metadata": {"namespace": "kafka", "name": "shop"}, "status": {"clusterId": "id"}}
        yield {"items": [body | {"spec": {"entityOperator": self._operators}}]}


async def found(lookup, keys, minute=0):
    now = datetime(2030, 1, 7, tzinfo=UTC) + timedelta(minutes=minute)
    seen = replace(Observation(now, ExternalBrokers((), "id")), reports={"0": Report("id", None, keys, keys)})
    return (await lookup.add_to(read_cluster(Manifest("shop", "orders", SPEC)), seen)).reservations


async def test_brokers_with_other_listeners_cost_no_call():
    client = Client()
    assert (await found(OtherOperatorLookup(client, ()), PLAIN), client.calls) == (None, 0)


@pytest.mark.parametrize(("status", "is_strimzis"), [(None, True), (403, False), (404, False)])
async def test_brokers_that_tell_no_key_are_known_by_their_cluster_id(status, is_strimzis):
    assert bool(await found(OtherOperatorLookup(Client(status), ()), {})) is is_strimzis


async def test_a_failed_list_is_not_an_empty_one():
    client = Client(500)
    lookup, queues = OtherOperatorLookup(client, ()), ReservedQueues(client)
    assert isinstance(await found(lookup, {}), Problem)

    client.status = None
    reservations = await found(lookup, STRIMZIS, minute=1)
    await queues.refresh(reservations)
    assert Feature.QUEUES not in reservations.limits and queues.doubt is None

    client.status = 500
    await queues.refresh(reservations)
    assert await found(lookup, STRIMZIS, minute=2) == reservations
    assert (queues.claimants, queues.doubt.reason) == ({"shop": "kafka/shop"}, "Applying")


@pytest.mark.parametrize(
    ("pattern", "client", "is_ours"),
    [
        ("a.*", "user=ab", True),
        ("a", "user=ab", False),
        (r"\p{L}+", "user=ab", False),
        ("", "user=a&clientId=b", True),
    ],
)
async def test_a_user_is_ours_only_if_the_ignored_pattern_surely_matches(pattern, client, is_ours):
    container = {"env": [{"name": "STRIMZI_IGNORED_USERS_PATTERN", "value": pattern}]}
    lookup = OtherOperatorLookup(Client(userOperator={}, template={"userOperatorContainer": container}), ())
    assert (not (await found(lookup, STRIMZIS)).quota(QuotaEntity.parse(client))) is is_ours


async def test_a_users_login_is_ours_only_where_the_user_operator_leaves_it_alone():
    container = {"env": [{"name": "STRIMZI_IGNORED_USERS_PATTERN", "value": "ours-.*"}]}
    lookup = OtherOperatorLookup(Client(userOperator={}, template={"userOperatorContainer": container}), ())
    reservations = await found(lookup, STRIMZIS)

    assert reservations.user("ours-1") == ""
    assert "deletes the login and ACLs" in reservations.user("CN=ours-1")
    assert (await found(OtherOperatorLookup(Client(topicOperator={}), ()), STRIMZIS)).user("any") == ""
