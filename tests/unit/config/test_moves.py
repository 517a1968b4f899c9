import pytest

from brokerconfig.api.cluster import Balance
from brokerconfig.config.clusters import read_cluster
from brokerconfig.config.moves import read_throttle
from tests.unit.specs import cluster

MIB = 2**20


def test_the_throttle_is_50_mib_unless_it_is_set():
    assert read_throttle(Balance()) == 50 * MIB


@pytest.mark.parametrize(
    ("written", "rate"), [("10Mi", 10 * MIB), (" 10Mi/s ", 10 * MIB), ("1Ki", 1024), (4096, 4096)]
)
def test_a_throttle_is_a_size_per_second(written, rate):
    read = read_cluster(cluster(balance={"throttle": written}))
    assert (list(read.faults), read_throttle(read.spec.balance)) == ([], rate)


@pytest.mark.parametrize("written", [50, 1023, 0, -1, "fast", "", "10s", "10Mi/h", 2**64])
def test_a_throttle_that_is_too_low_or_no_size_is_a_fault_of_its_field(written):
    (fault,) = read_cluster(cluster(balance={"throttle": written})).faults
    assert fault.path == "spec.balance.throttle"


def test_a_throttle_that_lacks_its_unit_is_told_the_fix():
    (fault,) = read_cluster(cluster(balance={"throttle": 50})).faults
    assert fault.message == "is in bytes per second, and must be at least 1Ki; write a size such as 50Mi"
