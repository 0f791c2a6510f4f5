"""`recfw serve` under load, beside a plain endpoint around implicit. Needs `wrk`; loopback only."""

import json
import re
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

import recfw
from environments import python_of
from harness import recfw_command
from sources import ROOT, path_of
from tasks import task

PORT, SECONDS = 8931, 2
ADDRESS = f"http://127.0.0.1:{PORT}"
SCRIPT = """
local bodies, count = {%s}, 0
request = function()
  count = count + 1
  local path, body = "%s", bodies[math.random(#bodies)]
  if count %% %d == 0 then
    path, body = "/events", string.format('%s', math.random(6040), math.random(3000))
  end
  return wrk.format("POST", path, {["Content-Type"] = "application/json"}, body)
end
"""
EVENT = '{"events": [{"user": "%d", "item": "%d"}]}'


@contextmanager
def running(command, folder):
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL, cwd=folder) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", PORT)):
                    break
                time.sleep(0.1)
            yield server
        finally:
            server.terminate()


def row(name, path, bodies=(), event_every=10**9):
    """Of the requests, every `event_every`th posts an event of a random user instead."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        texts = ", ".join(f"[==[{json.dumps(body)}]==]" for body in bodies)
        print(SCRIPT % (texts, path, event_every, EVENT) if bodies else "", file=script, flush=True)

        def load(clients, seconds=SECONDS):
            options = ["-t1", f"-c{clients}", f"-d{seconds}s", "--latency", "-s", script.name]
            output = subprocess.check_output(["wrk", *options, ADDRESS + path], text=True)
            assert "Non-2xx" not in output, output
            return output

        load(1, 1)
        one, many = load(1), load(64)
        time.sleep(2)  # for the requests that are still waiting
    rate = float(re.search(r"Requests/sec:\s+(\S+)", many)[1]) * (1 - 1 / event_every)
    return {"Server and request": name, "A second, 64 clients": round(rate)} | {
        f"p{level}, {clients}": re.search(
            rf" {level}%\s+(\S+)", output.partition("Distribution")[2]
        )[1]
        for clients, output in (("64 clients", many), ("one client", one))
        for level in (50, 99)
    }


def beside_implicit():
    train, users = task("ml-1m-top") / "train.parquet", [{"user": str(n + 1)} for n in range(6040)]
    with tempfile.TemporaryDirectory() as folder:
        peer = [python_of("classic"), ROOT / "benchmarks/others/implicit_server.py", train, PORT]
        with running(peer, folder):
            yield row("An empty FastAPI endpoint", "/floor", users)
            yield row("FastAPI around implicit's `recommend`", "/recommend", users)
        for name in ("ease", "ials"):
            recfw.Pipeline(name).fit(train).save(Path(folder, name))
            with running(recfw_command("serve", name, "--port", PORT, "--data", name), folder):
                yield row(f"`{name}`, a list", "/recommend", users)
                yield row(
                    f"`{name}`, lists with one event in ten requests", "/recommend", users, 10
                )


def on_retail():
    data = recfw.load(path_of("online-retail.csv.gz"))
    users, items = data.users.ids.to_list(), data.items.ids[data.listable[:900]].to_list()
    visits = [{"history": items[start::300], "reasons": True} for start in range(300)]
    with tempfile.TemporaryDirectory() as folder:
        recfw.Pipeline("auto").fit(data).save(Path(folder, "auto"))
        with running(recfw_command("serve", "auto", "--port", PORT), folder) as server:
            yield row("`auto`, `/health`", "/health")
            yield row("`auto`, a list", "/recommend", [{"user": user} for user in users])
            yield row(
                "`auto`, a list that is not kept",
                "/recommend",
                [{"user": user, "offset": 0} for user in users],
            )
            yield row("`auto`, a visit of three items, with reasons", "/recommend", visits)
            client = httpx.Client(base_url=ADDRESS, trust_env=False)
            for start in range(0, 10**6, 1_000):
                events = [
                    {"id": n, "user": n // 3, "item": items[n % 900]}
                    for n in range(start, start + 1_000)
                ]
                client.post("/events", json={"events": events}).raise_for_status()
                if start % 333_000 == 0:
                    memory = psutil.Process(server.pid).memory_info().rss / 1e6
                    print(f"After {start + 1_000:,} events, the server has {memory:.0f} MB.")


def jobs():
    return {"implicit": beside_implicit, "retail": on_retail}
