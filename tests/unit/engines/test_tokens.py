"""Getting a token: from servers of our own on loopback, and from files."""

import asyncio
import gzip

import pytest

from brokerconfig.engines.fixes import Fixes
from brokerconfig.engines.observations import NotPermittedError, UnreachableError
from brokerconfig.engines.targets import OAuthClient, Tls, TokenFile
from brokerconfig.engines.token_cache import Issued, SharedToken
from brokerconfig.engines.token_endpoint import TokenRequest
from brokerconfig.engines.token_files import read_token
from brokerconfig.platforms.external.hosts import HostList, HostRules, NamespaceContents
from tests.certificates import Authority
from tests.token_server import CLIENT_SECRET, jwt, token_server


async def empty_namespace():
    return NamespaceContents()


HOSTS = HostRules(HostList.parse(["127.0.0.1", "127.0.0.3"]), "shop", empty_namespace)


@pytest.fixture
def server():
    with token_server() as found:
        yield found


async def ask(url, hosts=HOSTS, **options):
    return await TokenRequest(OAuthClient(url, "a client", CLIENT_SECRET, **options), hosts, Fixes()).send()


@pytest.mark.parametrize("takes_header", [True, False])
async def test_the_secret_goes_where_the_server_takes_it_and_to_no_proxy(server, takes_header, monkeypatch):
    server.takes_header = takes_header
    with token_server("127.0.0.3") as proxy:
        monkeypatch.setenv("http_proxy", proxy.origin)
        monkeypatch.setenv("no_proxy", "")
        issued = await ask(server.url)

    assert ([issued.token], proxy.connections) == (server.issued, 0)
    assert 298 < issued.seconds <= 300


async def test_only_the_checked_address_is_dialled_and_the_certificate_must_have_the_name():
    class Checked:
        async def resolve(self, host):
            return ["127.0.0.4", "127.0.0.3"]

    authority = Authority()
    trust = Tls(authority.certificate.encode())
    with token_server("127.0.0.3", authority.issue("localhost")["tls-combined.pem"]) as server:
        named = server.url.replace("127.0.0.3", "localhost")
        await ask(named, Checked(), tls=trust)
        with pytest.raises(UnreachableError, match="certificate for another host"):
            await ask(server.url, tls=trust)
        with pytest.raises(UnreachableError, match=r"not trusted.*oauth\.caSecretRef"):
            await ask(named, Checked(), tls=Tls(Authority().certificate.encode()))

    assert [headers["Host"] for _, headers, _ in server.requests] == [f"localhost:{server.server_address[1]}"]


@pytest.mark.parametrize(
    ("host", "is_forbidden"), [("127.0.0.2", True), ("127.0.0.3", False), ("127.0.0.1", False)]
)
async def test_a_redirect_to_another_origin_gets_no_connection(server, host, is_forbidden):
    with token_server(host) as other:
        server.scripted["/token"] = (307, {"Location": f"{other.url}?private"}, b"")
        with pytest.raises(UnreachableError, match="redirects") as raised:
            await ask(server.url)

    assert (isinstance(raised.value, NotPermittedError), other.connections) == (is_forbidden, 0)
    assert "private" not in str(raised.value)


async def test_a_forbidden_endpoint_gets_no_connection():
    with token_server("127.0.0.2") as forbidden, pytest.raises(NotPermittedError, match="externalHosts"):
        await ask(forbidden.url)
    assert forbidden.connections == 0


async def test_a_redirect_within_the_origin_is_followed(server):
    server.scripted["/old"] = (308, {"Location": "/token"}, b"")
    assert [(await ask(f"{server.origin}/old")).token] == server.issued


@pytest.mark.parametrize(
    ("answer", "trouble"),
    [
        ((307, {"Location": "/token"}, b""), "redirects, and gives no token"),
        ((302, {"Location": "/private"}, b""), "redirects, and gives no token"),
        ((307, {"Location": "ftp://127.0.0.1/private"}, b""), "not an HTTP URL"),
        ((200, {}, b"<html>private"), r"no token \(HTTP 200\); check spec.admin.auth.oauth.tokenEndpoint"),
        ((200, {}, {"access_token": "private\1auth=x"}), "no token"),
        ((200, {}, b"[" * 100_000), "no token"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b'{"access_token": "private"}')), "no token"),
        ((200, {}, b"private" * 100_000), "more than 256 KiB"),
        ((400, {}, {"error": "private"}), r"\(HTTP 400\)"),
        ((400, {}, {"error": "invalid_scope", "error_description": "private"}), "invalid_scope.*the scope"),
        ((503, {}, b"private"), r"is failing \(HTTP 503\)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_answer_is_named_and_not_quoted(server, answer, trouble):
    server.scripted["/token"] = answer
    with pytest.raises(UnreachableError, match=trouble) as raised:
        await ask(server.url)
    assert "private" not in str(raised.value)


@pytest.mark.parametrize(
    ("written", "seconds"), [("3599", 3599), (None, 300), (-1, 300), ("nan", 300), (1e99, 86400)]
)
async def test_an_opaque_token_lasts_as_long_as_the_answer_says(server, written, seconds):
    server.scripted["/token"] = (200, {}, {"access_token": "opaque", "expires_in": written})
    assert (await ask(server.url)).seconds == seconds


class Issuer:
    def __init__(self):
        self.now, self.is_up, self.asked = 0, True, []
        self.shared = SharedToken(lambda: self.now)

    async def fetch(self):
        self.asked.append(self.now)
        await asyncio.sleep(0)
        if not self.is_up:
            raise NotPermittedError("down")
        return Issued(f"of {self.now}", 100)

    async def at(self, now):
        self.now = now
        return await self.shared.get(self.fetch)


async def test_a_token_is_renewed_early_and_outlives_a_failing_server_which_is_asked_ever_less():
    issuer = Issuer()
    assert [await issuer.at(now) for now in (0, 74, 75)] == ["of 0", "of 0", "of 75"]

    issuer.is_up = False
    assert {await issuer.at(now) for now in range(76, 175)} == {"of 75"}
    for now in range(175, 340):
        with pytest.raises(NotPermittedError, match="down"):
            await issuer.at(now)

    assert issuer.asked == [0, 75, 150, 151, 153, 157, 165, 181, 213, 273, 333]
    issuer.is_up = True
    assert await issuer.at(393) == "of 393"


async def test_a_refused_token_is_replaced_but_not_at_once():
    issuer = Issuer()
    for now in range(70):
        await issuer.at(now)
        issuer.shared.refused()
    assert issuer.asked == [0, 30, 60]


async def test_a_cancelled_login_leaves_the_request_to_the_others():
    issuer = Issuer()
    first, second = (asyncio.create_task(issuer.at(0)) for _ in range(2))
    await asyncio.sleep(0)
    first.cancel()
    assert (await second, issuer.asked) == ("of 0", [0])


@pytest.mark.parametrize(
    "claims", [{"aud": ["kafka", "second"]}, {"aud": [], "iss": "kubernetes/serviceaccount"}]
)
def test_a_token_that_would_log_in_to_kubernetes_is_never_lent(tmp_path, claims):
    file = TokenFile(tmp_path / "offered", "not offered", tmp_path / "own")
    file.api_token.write_text(jwt(aud=["first", "second"]))

    file.path.write_text(token := jwt(aud="kafka"))
    assert read_token(file) == token
    file.path.write_text(jwt(**claims))
    with pytest.raises(NotPermittedError, match="would log in to Kubernetes"):
        read_token(file)
