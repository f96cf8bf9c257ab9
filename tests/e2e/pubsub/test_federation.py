"""A user's default credentials, workload identity federation and impersonation.

Google's own library signs in to the same stand-ins, which shows that they expect the right thing.
"""

import contextlib
import datetime
import json
import os
import urllib.parse
from pathlib import Path
from typing import Any
from unittest import mock

import google.auth as google_auth
import pytest
from google.auth import aws
from google.auth.transport.requests import Request as Transport

from harness import sandbox
from harness.fluent_bit import Launcher
from harness.server import Reply, Request, Server
from pubsub.identity import USER, Google
from pubsub.service import ok
from pubsub.wire import plain

OUTPUT = {"name": "gcloud_pubsub", "topic": "logs"}
INPUT = {"name": "gcloud_pubsub", "tag": "pubsub", "subscription": "reader"}
SCOPE = "https://www.googleapis.com/auth/pubsub"
AUDIENCE = "//iam.googleapis.com/projects/123/locations/global/workloadIdentityPools/p/providers/q"
JWT, AWS = "urn:ietf:params:oauth:token-type:jwt", "urn:ietf:params:aws:token-type:aws4_request"
AWS_KEYS = {"AccessKeyId": "AKID", "SecretAccessKey": "secret/aws+key", "Token": "secret-session"}
AWS_URL = "https://sts.{region}.amazonaws.com?Action=GetCallerIdentity&Version=2011-06-15"
ACCOUNT = "/v1/projects/-/serviceAccounts/shipper@test-project.example:generateAccessToken"


class Federation:
    """Google's token and IAM services, and another cloud's metadata server."""

    def __init__(self, google: Google, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self._google, self._token_file = google, folder / "token"
        self.rotate("secret-subject+1")
        services = Server(self._services, tls=sandbox.server_tls())
        self._url = f"https://localhost:{cleanup.enter_context(contextlib.closing(services)).port}"
        provider = cleanup.enter_context(contextlib.closing(Server(self._provider)))
        self._provider_url = f"http://127.0.0.1:{provider.port}"

    def rotate(self, subject: str) -> None:
        self._subject = subject
        self._token_file.write_text(subject)

    def credentials(self, kind: str) -> dict[str, Any]:
        impersonation = {"service_account_impersonation_url": self._url + ACCOUNT}
        if kind == "user":
            return USER
        if kind == "user as account":
            source = {"source_credentials": USER, "delegates": []}
            return {"type": "impersonated_service_account", **source, **impersonation}
        sources = {
            "file": {"file": str(self._token_file)},
            "url": {
                "url": f"{self._provider_url}/identity/?api-version=1&resource=api://x",
                "headers": {"Metadata": "True"},
                "format": {"type": "json", "subject_token_field_name": "access_token"},
            },
            "aws": {
                "environment_id": "aws1",
                "region_url": f"{self._provider_url}/zone",
                "url": f"{self._provider_url}/roles",
                "imdsv2_session_token_url": f"{self._provider_url}/session",
                "regional_cred_verification_url": AWS_URL,
            },
        }
        return {
            "type": "external_account",
            "audience": AUDIENCE,
            "subject_token_type": AWS if kind.startswith("aws") else JWT,
            "token_url": f"{self._url}/v1/token",
            "credential_source": sources[kind.split()[0]],
            **(impersonation if kind.endswith("as account") else {}),
        }

    def _provider(self, request: Request) -> Reply:
        if request.path == "/identity/?api-version=1&resource=api://x":
            assert request.headers["metadata"] == "True"
            return ok(other={"access_token": "no"}, access_token=self._subject)
        if (request.method, request.path) == ("PUT", "/session"):
            assert request.headers["x-aws-ec2-metadata-token-ttl-seconds"]
            return Reply(200, b"session")
        assert request.headers["x-aws-ec2-metadata-token"] == "session"
        replies = {"/zone": "eu-west-2b", "/roles": "role", "/roles/role": json.dumps(AWS_KEYS)}
        return Reply(200, replies[request.path].encode())

    def _services(self, request: Request) -> Reply:
        if request.path == ACCOUNT:
            assert request.headers["authorization"].removeprefix("Bearer ") in self._google.expiry
            assert json.loads(request.body)["scope"] == [SCOPE]
            end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1)
            token = json.loads(self._google.grant().body)["access_token"]
            return ok(accessToken=token, expireTime=end.strftime("%Y-%m-%dT%H:%M:%SZ"))
        form = dict(urllib.parse.parse_qsl(request.body.decode()))
        assert (request.path, form["audience"]) == ("/v1/token", AUDIENCE) and form["scope"]
        assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:token-exchange"
        assert form["requested_token_type"] == "urn:ietf:params:oauth:token-type:access_token"
        if form["subject_token_type"] == AWS:
            self._check_signature(json.loads(urllib.parse.unquote(form["subject_token"])))
        else:
            assert (form["subject_token_type"], form["subject_token"]) == (JWT, self._subject)
        return self._google.grant()

    @staticmethod
    def _check_signature(signed: dict[str, Any]) -> None:
        headers = {each["key"]: each["value"] for each in signed["headers"]}
        assert headers.pop("x-goog-cloud-target-resource") == AUDIENCE
        moment = datetime.datetime.strptime(headers["x-amz-date"], "%Y%m%dT%H%M%SZ")
        signer: Any = aws.RequestSigner
        keys = aws.AwsSecurityCredentials(*AWS_KEYS.values())
        url = AWS_URL.format(region="eu-west-2")
        with mock.patch.object(aws, "_helpers", mock.Mock(utcnow=lambda: moment)):
            expected = signer("eu-west-2").get_request_options(keys, url, "POST")
        assert {**signed, "headers": headers} == expected


@pytest.mark.parametrize(
    "kind", ["user", "user as account", "file", "url as account", "aws", "aws from variables"]
)
def test_both_plugins_sign_in_as_googles_library_does(
    fluent_bit: Launcher,
    google: Google,
    tmp_path: Path,
    cleanup: contextlib.ExitStack,
    monkeypatch: pytest.MonkeyPatch,
    kind: str,
) -> None:
    monkeypatch.setenv("FLUENT_BIT_STACK_SIZE", "24576")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "/etc/ssl/certs/authority.pem")
    federation = Federation(google, tmp_path, cleanup)
    path = Path(os.environ["CLOUDSDK_CONFIG"]) / "application_default_credentials.json"
    path.parent.mkdir()
    path.write_text(json.dumps(federation.credentials(kind)))
    if kind.startswith("user"):
        monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "123")
    if kind.endswith("variables"):
        names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_REGION"]
        for name, value in zip(names, [*AWS_KEYS.values(), "eu-west-2"], strict=True):
            monkeypatch.setenv(name, value)

    library: Any = google_auth
    theirs, _ = library.load_credentials_from_file(str(path))
    (theirs if kind == "user" else theirs.with_scopes([SCOPE])).refresh(Transport())
    assert google.expiry

    relay = fluent_bit(OUTPUT, inputs=[INPUT], service={"log_level": "debug"})
    for number in range(2):
        google.service.offer([plain({"id": number})])
        relay.settle(number + 1)
        relay.wait_until(lambda: not google.service.unacknowledged, "the acknowledgement")
        federation.rotate(f"secret-subject-{number}")
        google.revoke()
    assert google.service.ids() == [0, 1] and google.service.projects == {"123"}
    assert "secret" not in relay.log and not relay.complaints()
