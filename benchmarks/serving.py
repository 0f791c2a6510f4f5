"""`recfw serve` beside a plain endpoint around implicit, on ML-1M. Needs `wrk`; loopback only."""

import re
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import recfw
from harness import ROOT, peer_python, recfw_command, task

PORT, SECONDS = 8931, 4
SCRIPT = """
request = function()
  local body = '{"user": "' .. math.random(6040) .. '"}'
  return wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
end
"""


@contextmanager
def running(command):
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", PORT)):
                    break
                time.sleep(0.1)
            yield
        finally:
            server.terminate()


def row(name, script, path="/recommend"):
    def load(clients, seconds=SECONDS):
        options = ["-t1", f"-c{clients}", f"-d{seconds}s", "--latency", "-s", script]
        output = subprocess.check_output(
            ["wrk", *options, f"http://127.0.0.1:{PORT}{path}"], text=True
        )
        assert "Non-2xx" not in output, output
        return output

    load(4, 1)
    rate = float(re.search(r"Requests/sec:\s+(\S+)", load(64))[1])
    return {
        "Server": name,
        "Requests a second, 64 clients": round(rate),
        "p99, one client": re.search(r"99%\s+(\S+)", load(1))[1],
    }


def servers():
    train = task("ml-1m-top") / "train.parquet"
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "load.lua")).write_text(SCRIPT)
        with running(
            [peer_python("classic"), ROOT / "benchmarks/others/implicit_server.py", train, PORT]
        ):
            yield row("An empty FastAPI endpoint", script, "/floor")
            yield row("FastAPI around implicit's `recommend`", script)
        for name in ("ease", "ials"):
            recfw.Pipeline(name).fit(train).save(Path(folder, name))
            with running(recfw_command("serve", Path(folder, name), "--port", PORT)):
                yield row(f"`recfw serve` with `{name}`", script)


def jobs():
    return {"servers": servers}
