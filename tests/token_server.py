"""An OAuth server on loopback, which signs real JWTs and serves its key."""

import base64
import contextlib
import json
import secrets
import socket
import ssl
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl, unquote_plus

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

ISSUER, AUDIENCE = "https://issuer.test.invalid", "kafka"
CLIENT_SECRET = "s3cret+%41:&= é"
_KEY = ec.generate_private_key(ec.SECP256R1())


def jwt(seconds=300, key=_KEY, **claims):
    now = int(time.time())
    usual = {"iss": ISSUER, "aud": AUDIENCE, "sub": "operator", "scope": "admin", "jti": secrets.token_hex(4)}
    parts = {"alg": "ES256", "kid": "one"}, usual | {"iat": now, "exp": now + seconds} | claims
    signed = ".".join(_base64(json.dumps(part).encode()) for part in parts)
    numbers = utils.decode_dss_signature(key.sign(signed.encode(), ec.ECDSA(hashes.SHA256())))
    return f"{signed}.{_base64(b''.join(number.to_bytes(32) for number in numbers))}"


def _base64(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class TokenServer(ThreadingTCPServer):
    """Any client id will do, so each test can have one of its own."""

    daemon_threads = True

    def __init__(self, host, key_and_certificate):
        super().__init__((host, 0), _Handler)
        self.origin = f"{'https' if key_and_certificate else 'http'}://{host}:{self.server_address[1]}"
        self.url = f"{self.origin}/token"
        self.seconds, self.takes_header = 300, True
        self.scripted = {}
        """By path: a status, headers and a body."""
        self.connections, self.requests, self.issued = 0, [], []
        self._tls = None
        if key_and_certificate:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            with tempfile.NamedTemporaryFile("w") as file:
                print(key_and_certificate, file=file, flush=True)
                self._tls.load_cert_chain(file.name)

    def finish_request(self, request, address):
        self.connections += 1
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with (
            contextlib.suppress(OSError),
            self._tls.wrap_socket(request, server_side=True) if self._tls else request as stream,
        ):
            super().finish_request(stream, address)

    def grant(self, headers, form):
        id, secret = form.get("client_id"), form.get("client_secret")
        if self.takes_header and (basic := headers.get("Authorization", "").removeprefix("Basic ")):
            id, secret = map(unquote_plus, base64.b64decode(basic).decode().split(":"))
        if form.get("grant_type") != "client_credentials":
            return 400, {}, {"error": "unsupported_grant_type"}
        if not id or secret != CLIENT_SECRET:
            return 401, {}, {"error": "invalid_client", "error_description": f"{secret} is wrong"}
        self.issued.append(jwt(self.seconds, sub=id, aud=form.get("audience", AUDIENCE)))
        return 200, {}, {"access_token": self.issued[-1], "token_type": "Bearer", "expires_in": self.seconds}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        point = _KEY.public_key().public_numbers()
        coordinates = {"x": _base64(point.x.to_bytes(32)), "y": _base64(point.y.to_bytes(32))}
        self._answer(200, {}, {"keys": [{"kty": "EC", "crv": "P-256", "kid": "one", **coordinates}]})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.server.requests.append((self.path, self.headers, form))
        self._answer(*self.server.scripted.get(self.path) or self.server.grant(self.headers, form))

    def _answer(self, status, headers, body):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def token_server(host="127.0.0.1", key_and_certificate=""):
    with TokenServer(host, key_and_certificate) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
