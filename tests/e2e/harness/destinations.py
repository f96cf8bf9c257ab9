"""For each output: how to point it at loopback, and how its service reads and answers."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import formats, sandbox
from harness.config import Section
from harness.formats import Entry
from harness.server import Reply


def json_reply(status: int, body: object) -> Reply:
    return Reply(status, json.dumps(body).encode(), {"Content-Type": "application/json"})


def google_error(message: str, **more: object) -> Reply:
    error = {"code": 400, "message": message, "status": "INVALID_ARGUMENT", **more}
    return json_reply(400, {"error": error})


def grpc_status(code: int, message: str = "") -> Reply:
    headers = {"content-type": "application/grpc"}
    if code:
        return Reply(200, headers={**headers, "grpc-status": str(code), "grpc-message": message})
    return Reply(200, bytes(5), headers, trailers={"grpc-status": "0"})


_BULK_ERRORS = {
    400: "mapper_parsing_exception",
    409: "version_conflict_engine_exception",
    429: "es_rejected_execution_exception",
    503: "unavailable_shards_exception",
}


def _bulk_item(number: int, status: int) -> object:
    item: dict[str, object] = {"_index": "fluent-bit", "_id": f"{number:020}"}
    if status >= 400:
        reason = f"failed to parse field [log]. Preview of field's value: 'secret-{number}'"
        item |= {"status": status, "error": {"type": _BULK_ERRORS[status], "reason": reason}}
    else:
        shards = {"total": 2, "successful": 1, "failed": 0}
        item |= {"_version": 1, "result": "created", "_shards": shards, "_seq_no": number}
        item |= {"_primary_term": 1, "status": status}
    return {"create": item}


def bulk_reply(*statuses: int) -> Reply:
    """An item for each status, as long as OpenSearch writes it."""
    items = [_bulk_item(number, status) for number, status in enumerate(statuses)]
    body = {"took": 1, "errors": any(status >= 400 for status in statuses), "items": items}
    return Reply(200, json.dumps(body, separators=(",", ":")).encode())


SIGN_IN = {
    "/token": json_reply(200, {"access_token": "t", "token_type": "Bearer", "expires_in": 3600}),
    "/v2/logtypes": json_reply(200, {"logtypes": [{"logType": "TEST", "description": "Test"}]}),
}
"""Replies to the requests that carry no records, by the end of their path."""


@dataclass(frozen=True)
class Destination:
    id: str
    plugin: str
    decode: Callable[[bytes], list[Entry]]
    keys: Section = field(default_factory=dict)
    """Values may hold {port} and {credentials}."""
    compression: str | None = "gzip"
    """The value of `compress` that turns it on, if the output has one."""
    accepted: Reply = field(default=Reply(200))
    itemized: Callable[[int], Reply] | None = None
    """In place of `accepted`, for a service whose reply grows with the number of records."""
    too_large: Callable[[int, int], Reply] = lambda size, limit: Reply(413)
    unavailable: Reply = field(default=Reply(503))
    tls: bool = False
    http2: bool = False
    port: int = 0
    """Outputs that sign in at a built-in address are served there too."""
    keeps_groups: bool = False

    def __str__(self) -> str:
        return self.id

    def acceptance(self, count: int) -> Reply:
        return self.itemized(count) if self.itemized else self.accepted

    def output(self, port: int, folder: Path) -> Section:
        credentials = sandbox.google_credentials(folder) if self.port else None
        keys = {
            key: str(value).format(port=port, credentials=credentials)
            for key, value in self.keys.items()
        }
        tls = "on" if self.tls else "off"
        return {"name": self.plugin, "host": "127.0.0.1", "port": port, "tls": tls, **keys}


def _http(format: str, decode: Callable[[bytes], list[Entry]]) -> Destination:
    return Destination(f"http-{format}", "http", decode, {"format": format}, keeps_groups=True)


def _google_too_large(size: int, limit: int) -> Reply:
    return google_error(f"Request payload size exceeds the limit: {limit} bytes.")


def _azure_too_large(size: int, limit: int) -> Reply:
    message = (
        f"Maximum allowed content length: {limit} bytes. Provided content length: {size} bytes."
    )
    return json_reply(413, {"error": {"code": "ContentLengthLimitExceeded", "message": message}})


def _over_grpc_limit(size: int, limit: int) -> str:
    return f"grpc: received message larger than max ({size} vs. {limit})"


HTTP = _http("json", formats.json_array)
HTTP_LINES = _http("json_lines", formats.json_lines)
HTTP_STREAM = _http("json_stream", formats.json_stream)
HTTP_MSGPACK = _http("msgpack", formats.chunk)
HTTP_GELF = Destination(
    "http-gelf",
    "http",
    formats.gelf,
    {"format": "gelf", "gelf_short_message_key": "log", "gelf_full_message_key": "id"},
)
HTTP_TLS = replace(HTTP, id="http-tls", tls=True)
CHRONICLE = Destination(
    "chronicle",
    "chronicle",
    formats.chronicle,
    {"google_service_credentials": "{credentials}", "customer_id": "test", "log_type": "TEST"},
    compression=None,
    too_large=_google_too_large,
    tls=True,
    port=443,
)
AZURE = Destination(
    "azure_logs_ingestion",
    "azure_logs_ingestion",
    formats.json_array,
    {
        "dce_url": "https://127.0.0.1:{port}",
        **dict.fromkeys(
            ["tenant_id", "client_id", "client_secret", "dcr_id", "table_name"], "test"
        ),
    },
    compression="on",
    accepted=Reply(204),
    too_large=_azure_too_large,
    tls=True,
    port=443,
)
SPLUNK = Destination(
    "splunk",
    "splunk",
    formats.splunk,
    {"splunk_token": "test"},
    accepted=json_reply(200, {"text": "Success", "code": 0}),
)
DATADOG = Destination(
    "datadog", "datadog", formats.json_array, {"apikey": "test"}, accepted=json_reply(202, {})
)
LOKI = Destination(
    "loki",
    "loki",
    formats.loki,
    accepted=Reply(204),
    too_large=lambda size, limit: Reply(
        500, f"rpc error: code = ResourceExhausted desc = {_over_grpc_limit(size, limit)}".encode()
    ),
)
ES = Destination(
    "es",
    "es",
    formats.bulk,
    {"suppress_type_name": "on"},
    accepted=bulk_reply(201),
    itemized=lambda count: bulk_reply(*[201] * count),
)
OPENSEARCH = replace(
    ES,
    id="opensearch",
    plugin="opensearch",
    too_large=lambda size, limit: json_reply(
        413, {"Message": f"Request size exceeded {limit} bytes"}
    ),
)
OTLP = Destination(
    "opentelemetry",
    "opentelemetry",
    formats.otlp,
    {"logs_body_key": "$log", "logs_body_key_attributes": "on", "http2": "off"},
    keeps_groups=True,
)
OTLP_HTTP2 = replace(
    OTLP, id="opentelemetry-http2", keys={**OTLP.keys, "http2": "on"}, tls=True, http2=True
)
OTLP_GRPC = replace(
    OTLP,
    id="opentelemetry-grpc",
    decode=formats.grpc,
    keys={**OTLP.keys, "http2": "on", "grpc": "on"},
    compression=None,
    accepted=grpc_status(0),
    too_large=lambda size, limit: grpc_status(8, _over_grpc_limit(size, limit)),
    unavailable=grpc_status(14, "unavailable"),
    tls=True,
    http2=True,
)
STACKDRIVER = Destination(
    "stackdriver",
    "stackdriver",
    formats.stackdriver,
    {
        "google_service_credentials": "{credentials}",
        "cloud_logging_base_url": "https://127.0.0.1:{port}",
        "metadata_server": "http://127.0.0.1:{port}",
    },
    too_large=_google_too_large,
    tls=True,
    port=443,
)
NRLOGS = Destination(
    "nrlogs",
    "nrlogs",
    formats.nrlogs,
    {"base_uri": "https://127.0.0.1:{port}/log/v1", "api_key": "test", "compress": "false"},
    accepted=Reply(202),
    tls=True,
)
LOGDNA = Destination(
    "logdna",
    "logdna",
    formats.logdna,
    {"logdna_host": "127.0.0.1", "logdna_port": "{port}", "api_key": "test", "hostname": "test"},
    compression=None,
    tls=True,
)

OUTPUTS = (
    *(HTTP, CHRONICLE, AZURE, SPLUNK, DATADOG, LOKI),
    *(ES, OPENSEARCH, OTLP, STACKDRIVER, NRLOGS, LOGDNA),
)
"""Each output once."""

VARIANTS = (
    *OUTPUTS,
    *(HTTP_LINES, HTTP_STREAM, HTTP_MSGPACK, HTTP_GELF, HTTP_TLS, OTLP_HTTP2, OTLP_GRPC),
)
"""Each output in each of its formats and protocols."""
