"""Stand-ins for Google's token service and metadata server, in front of a Pub/Sub over TLS."""

import base64
import contextlib
import json
import time
import urllib.parse
from pathlib import Path

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from harness import sandbox
from harness.server import Reply, Request, Server
from pubsub.service import Service, error, ok

USER = {
    "type": "authorized_user",
    "client_id": "gcloud.example",
    "client_secret": "secret-of+the/client",
    "refresh_token": "1//secret&refresh",
}


def _decode(part: str) -> bytes:
    return base64.urlsafe_b64decode(part + "==")


class Google:
    """Serves the sandbox's port 443, where Google's host names lead."""

    def __init__(self, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self.service = Service()
        self.key_file = sandbox.google_credentials(folder)
        self.lifetime = 3600
        self.expiry: dict[str, float] = {}
        self.unauthorized = 0
        front = Server(self._front, port=443, tls=sandbox.server_tls())
        cleanup.enter_context(contextlib.closing(front))
        metadata = cleanup.enter_context(contextlib.closing(Server(self._metadata)))
        self.metadata_env = {"GCE_METADATA_HOST": f"127.0.0.1:{metadata.port}"}

    def revoke(self) -> None:
        self.expiry.update(dict.fromkeys(self.expiry, 0))

    def grant(self) -> Reply:
        token = f"secret-token-{len(self.expiry)}"
        self.expiry[token] = time.monotonic() + self.lifetime
        return ok(access_token=token, expires_in=self.lifetime, token_type="Bearer")

    def _front(self, request: Request) -> Reply:
        if request.headers["host"] == "oauth2.googleapis.com":
            return self._exchange(request)
        token = request.headers["authorization"].removeprefix("Bearer ")
        if self.expiry[token] < time.monotonic():
            self.unauthorized += 1
            return error(401, "UNAUTHENTICATED")
        return self.service(request)

    def _exchange(self, request: Request) -> Reply:
        form = dict(urllib.parse.parse_qsl(request.body.decode()))
        assert (request.method, request.path) == ("POST", "/token")
        if form["grant_type"] == "refresh_token":
            assert USER.items() - form.items() == {("type", "authorized_user")}
            return self.grant()
        assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
        header, claims, signature = form["assertion"].split(".")
        account = json.loads(self.key_file.read_text())
        key = serialization.load_pem_private_key(account["private_key"].encode(), None)
        assert isinstance(key, rsa.RSAPrivateKey)
        signed = f"{header}.{claims}".encode()
        key.public_key().verify(_decode(signature), signed, padding.PKCS1v15(), hashes.SHA256())
        assert json.loads(_decode(header))["alg"] == "RS256"
        claimed = json.loads(_decode(claims))
        assert claimed["iss"] == account["client_email"]
        assert claimed["aud"] == "https://oauth2.googleapis.com/token"
        assert claimed["scope"] == "https://www.googleapis.com/auth/pubsub"
        assert claimed["iat"] <= time.time() < claimed["exp"] <= claimed["iat"] + 3600
        return self.grant()

    def _metadata(self, request: Request) -> Reply:
        assert (request.method, request.headers["metadata-flavor"]) == ("GET", "Google")
        if request.path == "/computeMetadata/v1/project/project-id":
            return Reply(200, b"metadata-project")
        assert request.path == "/computeMetadata/v1/instance/service-accounts/default/token"
        return self.grant()
