"""A real PostgreSQL and a real S3-compatible server, on loopback."""

import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from samples import ROOT, free_port

PASSWORD = "s3cret-Word"


def find(name):
    """A program where `.ci/run` installs it, or on the PATH."""
    found = shutil.which(name, path=f"{ROOT / '.servers/bin'}{os.pathsep}{os.environ['PATH']}")
    if found and name == "initdb" and os.geteuid() == 0:  # then another user must be able to run it
        folders = Path(found).resolve().parents
        return found if all(folder.stat().st_mode & stat.S_IXOTH for folder in folders) else None
    return found


def program(name):
    return find(name) or pytest.skip(f"{name} is not installed, or only where root alone can reach")


@contextmanager
def postgres():
    """The address of an empty database, with its password."""
    initdb, port = Path(program("initdb")).resolve(), free_port()
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        flags = "-D data -U shop --pwfile password --auth scram-sha-256 -E UTF8 --no-sync"
        subprocess.run([initdb, *flags.split()], cwd=folder, user=user, check=True)
        flags = f"-D data -p {port} -h 127.0.0.1 -c unix_socket_directories= -c fsync=off"
        command = [initdb.with_name("postgres"), *flags.split()]
        with _running(command, port, signal.SIGQUIT, cwd=folder, user=user):
            ready = [initdb.with_name("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
            _wait_until(lambda: subprocess.call(ready) == 0)
            yield f"postgresql://shop:{PASSWORD}@127.0.0.1:{port}/postgres"


@contextmanager
def s3():
    """The environment for a server with the empty bucket `shop`."""
    weed, ports = program("weed"), set()
    while len(ports) < 8:
        ports.add(free_port())
    parts = ("master", "volume", "filer", "s3")
    ports = dict(
        zip((f"{p}.port{end}" for p in parts for end in ("", ".grpc")), ports, strict=True)
    )
    keys = {"accessKey": "shop", "secretKey": PASSWORD}
    identity = {
        "name": "shop",
        "credentials": [keys],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    flags = (
        "server -s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3.ip.bind=127.0.0.1 -s3.port.iceberg=0 "
        "-master.telemetry=false -master.volumeSizeLimitMB=1000 -volume.max=50 -dir=. "
        "-master.electionTimeout=1s -s3.config=keys.json"
    )
    command = [weed, *flags.split(), *(f"-{name}={port}" for name, port in ports.items())]
    address = f"http://127.0.0.1:{ports['s3.port']}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "keys.json").write_text(json.dumps({"identities": [identity]}))
        with _running(command, ports["s3.port"], cwd=folder):
            signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"shop:{PASSWORD}"]
            create = ["curl", "-fs", "--noproxy", "*", "-X", "PUT", *signed, f"{address}/shop"]
            _wait_until(lambda: subprocess.call(create) == 0)
            yield {
                "AWS_ENDPOINT_URL": address,
                "AWS_ACCESS_KEY_ID": "shop",
                "AWS_SECRET_ACCESS_KEY": PASSWORD,
                "AWS_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
                "NO_PROXY": "*",
            }


@contextmanager
def _running(command, port, stop=signal.SIGKILL, **settings):
    def listens():
        assert server.poll() is None, f"{command[0]} has stopped"
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen(command, **settings) as server:
        try:
            _wait_until(listens)
            yield
        finally:
            server.send_signal(stop)


def _wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the server did not start"
        time.sleep(0.1)
