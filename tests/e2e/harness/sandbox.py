"""Network and mount namespaces that hold only loopback.

Some outputs have their service's host name built in and trust only the system's certificates.
In the sandbox those names lead to 127.0.0.1 and the only trusted authority is made for the run,
so the binary needs no test-only code and nothing can reach a real service.
"""

import atexit
import ctypes
import functools
import itertools
import json
import os
import shutil
import socket
import ssl
import subprocess
import tempfile
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

HOSTS = (
    "europe-malachiteingestion-pa.googleapis.com",
    "localhost",
    "login.microsoftonline.com",
    "malachiteingestion-pa.googleapis.com",
    "oauth2.googleapis.com",
    "pubsub.googleapis.com",
    "www.googleapis.com",
)

_CLONE_NEWNS = 0x00020000
_CLONE_NEWUSER = 0x10000000
_CLONE_NEWNET = 0x40000000

_ports = itertools.count(10_000)


def enter() -> None:
    """Moves this thread, and all that it starts from now on, into a new sandbox.

    A user other than root must call it before the process has a second thread.
    """
    uid, gid = os.geteuid(), os.getegid()
    flags = _CLONE_NEWNS | _CLONE_NEWNET | (_CLONE_NEWUSER if uid else 0)
    if ctypes.CDLL(None, use_errno=True).unshare(flags) != 0:
        error = ctypes.get_errno()
        raise OSError(error, f"cannot create namespaces: {os.strerror(error)}")
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {uid} 1")
        Path("/proc/self/gid_map").write_text(f"0 {gid} 1")

    os.environ["PATH"] += ":/usr/sbin:/sbin"
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]

    folder = Path(tempfile.mkdtemp(prefix="sandbox-"))
    atexit.register(shutil.rmtree, folder)
    hosts, resolver, certs = folder / "hosts", folder / "resolv.conf", folder / "certs"
    hosts.write_text("".join(f"127.0.0.1 {name}\n" for name in (*HOSTS, socket.gethostname())))
    resolver.write_text("nameserver 127.0.0.1\n")
    certs.mkdir()
    _authority().cert_pem.write_to_path(str(certs / "authority.pem"))
    for command in (
        ["openssl", "rehash", str(certs)],
        ["ip", "link", "set", "lo", "up"],
        ["mount", "--make-rprivate", "/"],
        ["mount", "--bind", str(hosts), "/etc/hosts"],
        ["mount", "--bind", str(resolver), "/etc/resolv.conf"],
        ["mount", "--bind", str(certs), "/etc/ssl/certs"],
    ):
        subprocess.run(command, check=True)


def has_one_user() -> bool:
    """Whether root here is an ordinary user outside, who cannot become anyone else."""
    return Path("/proc/self/uid_map").read_text().split()[2] == "1"


def free_port() -> int:
    """A port that nothing in the sandbox has used, below the range that the kernel hands out."""
    return next(_ports)


@functools.cache
def _authority() -> trustme.CA:
    return trustme.CA()


@functools.cache
def certificate() -> trustme.LeafCert:
    """One that Fluent Bit trusts for 127.0.0.1 and every name in `HOSTS`."""
    return _authority().issue_cert("127.0.0.1", *HOSTS)


def server_tls(*protocols: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate().configure_cert(context)
    context.set_alpn_protocols(protocols or ["http/1.1"])
    return context


@functools.cache
def _private_key() -> str:
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.NoEncryption(),
    ).decode()


def google_credentials(folder: Path) -> Path:
    """Writes a service account file with a key made for this run."""
    path = folder / "service-account.json"
    account = {
        "type": "service_account",
        "project_id": "test-project",
        "private_key_id": "1",
        "private_key": _private_key(),
        "client_email": "shipper@test-project.example",
        "client_id": "1",
    }
    path.write_text(json.dumps(account))
    return path
