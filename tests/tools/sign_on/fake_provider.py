"""An OpenID provider whose responses a test can change. browser-test.ts uses a real one."""

import base64
import hmac
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

type JsonObject = dict[str, Any]

PUBLISHED_KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))


def encode_base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def make_jwk(key: rsa.RSAPrivateKey, **members: str) -> JsonObject:
    modulus = key.public_key().public_numbers().n.to_bytes(256)
    return {"kty": "RSA", "n": encode_base64url(modulus), "e": "AQAB", **members}


def make_jwt(header: JsonObject, claims: JsonObject, key: rsa.RSAPrivateKey) -> str:
    """For HS256, the secret is the public key's PEM."""
    text = ".".join(encode_base64url(json.dumps(part).encode()) for part in (header, claims))
    pem = key.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    signatures = {
        "RS256": key.sign(text.encode(), padding.PKCS1v15(), hashes.SHA256()),
        "HS256": hmac.digest(pem, text.encode(), "sha256"),
        "none": b"",
    }
    return f"{text}.{encode_base64url(signatures[header['alg']])}"


class FakeProvider(ThreadingHTTPServer):
    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), ProviderHandler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.issuer = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self) -> None:
        #: By path. A value is JSON, or the body's bytes.
        self.responses: dict[str, Any] = {
            "/keys": {
                "keys": [{"kty": "OKP"}, make_jwk(OTHER_KEY, kid="old"), make_jwk(PUBLISHED_KEY, kid="new")]
            }
        }
        self.metadata = self.responses["/.well-known/openid-configuration"] = {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/authorize?tenant=1",
            "token_endpoint": f"{self.issuer}/token",
            "jwks_uri": f"{self.issuer}/keys",
        }
        self.header = {"alg": "RS256", "kid": "new"}
        self.signing_key = PUBLISHED_KEY
        #: The form and the Authorization header of the last token request.
        self.token_request: JsonObject = {}

    def set_id_token(self, claims: JsonObject) -> None:
        claims = {"iss": self.issuer, "aud": "waybill", "exp": time.time() + 600} | claims
        self.responses["/token"] = {
            "id_token": make_jwt(self.header, claims, self.signing_key),
            "access_token": "a",
        }


class ProviderHandler(BaseHTTPRequestHandler):
    server: FakeProvider

    def do_GET(self) -> None:
        body = self.server.responses.get(self.path, b"not found")
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(200 if self.path in self.server.responses else 404)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self) -> None:
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.server.token_request = form | {"authorization": self.headers["Authorization"]}
        self.do_GET()

    def log_message(self, *_: object) -> None:
        pass
