"""A real nginx on loopback."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import sandbox
from harness.wait import listening, wait_until


@contextlib.contextmanager
def nginx(folder: Path, directives: str, *, tls_port: int | None = None) -> Iterator[int]:
    """Serves `directives`, and gives the plain port. `folder`/access.log lists the statuses."""
    folder.mkdir(parents=True, exist_ok=True)
    port = sandbox.free_port()
    sandbox.certificate().private_key_and_cert_chain_pem.write_to_path(str(folder / "server.pem"))
    temporary = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; user root; pid nginx.pid; error_log error.log;
        events {{ worker_connections 4096; }}
        http {{
            log_format brief '$status $content_length';
            access_log access.log brief;
            {"".join(f"{name}_temp_path {name};" for name in temporary)}
            server {{
                listen 127.0.0.1:{port};
                {f"listen 127.0.0.1:{tls_port} ssl http2;" if tls_port else ""}
                ssl_certificate server.pem;
                ssl_certificate_key server.pem;
                {directives}
            }}
        }}
    """)
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_until(lambda: listening(port), "nginx to start", 10)
            yield port
        finally:
            process.terminate()
