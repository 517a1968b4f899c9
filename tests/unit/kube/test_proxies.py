import pytest

from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.proxies import proxy_for


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("api.example.com", "", True),
        ("api.example.com", "example.com", False),
        ("example.com", "other.org, EXAMPLE.com", False),
        ("api.example.com", ".example.com", False),
        ("api.example.com", "*.example.com", False),
        ("example.com", ".example.com,*.example.com", True),
        ("badexample.com", "example.com", True),
        ("api.example.com", "example.com:443", False),
        ("api.example.com:6443", "example.com:443", True),
        ("api.example.com", "10.0.0.0/8,,:443,[,a/b,example.com:port", True),
        ("10.1.2.3:6443", "10.0.0.0/8", False),
        ("10.1.2.3:6443", "10.1.2.3", False),
        ("10.1.2.3:6443", "10.2.0.0/16,2.3,fd00::/8", True),
        ("[fd00::1]:6443", "fd00::/8", False),
        ("[fd00::1]:6443", "fd00:0::1", False),
        ("[fd00::1]:6443", "[fd00::1]:6443", False),
        ("[fd00::1]:6443", "[fd00::1]:443", True),
        ("localhost:6443", "", False),
        ("[::1]:6443", "", False),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(server, no_proxy, proxied):
    environment = {"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": no_proxy}

    assert (proxy_for(f"https://{server}", None, environment) is not None) is proxied


@pytest.mark.parametrize("value", ["socks4://ops:hunter2@proxy.test", "http://ops:hunter2@proxy.test:x"])
def test_a_proxy_that_cannot_be_used_is_an_error_with_its_variable_and_no_password(value):
    with pytest.raises(
        KubeError, match=r"HTTPS_PROXY is no proxy's URL.* add api.test to NO_PROXY"
    ) as refusal:
        proxy_for("https://api.test", None, {"HTTPS_PROXY": value})

    assert "hunter2" not in str(refusal.value)


def test_an_escaped_colon_before_the_password_is_an_error():
    with pytest.raises(KubeError, match="with a plain colon") as refusal:
        proxy_for("https://api.test", None, {"HTTPS_PROXY": "http://ops%3Ahunter2@proxy.test"})

    assert "hunter2" not in str(refusal.value)
