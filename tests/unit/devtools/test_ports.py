import socket
from concurrent.futures import ThreadPoolExecutor

from devtools.ports import free_ports


def test_callers_at_the_same_time_get_different_ports():
    with ThreadPoolExecutor(4) as pool:
        ports = [port for found in pool.map(free_ports, [4] * 25) for port in found]
    assert len(set(ports)) == 100


def test_a_port_in_use_is_passed_over(tmp_path, monkeypatch):
    (taken,) = free_ports(1)
    monkeypatch.setenv("BROKERCONFIG_CACHE", str(tmp_path))
    (tmp_path / "next-port").write_text(str(taken - 20_000))
    with socket.create_server(("127.0.0.1", taken)):
        first, second = free_ports(2)
    assert taken not in (first, second)
    assert second == first + 1
