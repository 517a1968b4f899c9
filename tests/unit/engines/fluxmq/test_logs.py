import pytest

from brokerconfig.engines.fluxmq.logs import read_log

STORE = 'time=1 level=INFO msg="Using BadgerDB persistent storage" local_node_id=orders-0\n'


@pytest.mark.parametrize(
    "line",
    [
        '2027/01/04 12:00:00 ERROR Failed to load configuration error="no such file"',
        'time=1 level=ERROR msg="Failed to load" local_node_id=orders-0 error="no such file"',
        '{"level":"ERROR","msg":"Failed to load","local_node_id":"orders-0","error":"no such file"}',
        "panic: Failed to load: no such file",
    ],
)
def test_the_error_is_found_in_each_format(line):
    reading = read_log(f"{STORE}{line}\n")
    assert "Failed to load" in reading.error
    assert "no such file" in reading.error
    assert "orders-0" not in reading.error
    assert not reading.is_excused


def test_a_wait_for_the_quorum_is_excused_until_it_is_over():
    assert read_log(STORE).is_excused
    assert not read_log(f'{STORE}level=INFO msg="etcd server is ready"').is_excused
