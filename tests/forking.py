"""Like `python -c`, in a fork of a process that has imported the slow libraries already.

The tests start a hundred commands, and those imports would take most of their time. Nothing of
recfw is loaded beforehand.

python forking.py              the process that forks, at the address in FORK_SERVER
python forking.py CODE ARGS    runs the code there, with this process's streams and environment
"""

import atexit
import json
import os
import signal
import socket
import socketserver
import sys
import threading
import traceback
from importlib import import_module

ADDRESS = "FORK_SERVER"
LIBRARIES = """polars duckdb pyarrow.dataset scipy.stats numba.np.arraymath rich.table pydantic
    sklearn.cluster sklearn.ensemble xgboost optuna fastapi uvicorn mlflow"""


class Fork(socketserver.StreamRequestHandler):
    def handle(self):
        for number, stream in enumerate(socket.recv_fds(self.request, 1, 3)[1]):
            os.dup2(stream, number)
        # The old objects remember what kind of file they had.
        sys.stdout, sys.stderr = os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1)
        (code, *sys.argv[1:]), sys.path[:], folder, environment = json.loads(self.rfile.readline())
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        atexit._clear()  # those are the server's
        threading.Thread(target=self.take_signals, daemon=True).start()
        status = 0
        try:
            exec(code, {})
        except SystemExit as end:
            status = end.code or 0
        except BaseException:
            traceback.print_exc()
            status = 1
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        self.request.send(bytes([status]))
        os._exit(0)

    def take_signals(self):
        """A client that goes away was killed, and so is its fork."""
        while number := self.request.recv(1):
            os.kill(os.getpid(), number[0])
        os.kill(os.getpid(), signal.SIGKILL)


def serve():
    server = socketserver.ForkingUnixStreamServer(os.environ[ADDRESS], Fork)
    for name in LIBRARIES.split():
        import_module(name)
    server.serve_forever()


def ask():
    with socket.socket(socket.AF_UNIX) as fork:
        fork.connect(os.environ[ADDRESS])
        socket.send_fds(fork, [b"."], [0, 1, 2])
        request = [sys.argv[1:], sys.path[1:], os.getcwd(), dict(os.environ)]  # noqa: PTH109
        fork.sendall(f"{json.dumps(request)}\n".encode())
        signal.signal(signal.SIGTERM, lambda number, _: fork.send(bytes([number])))
        sys.exit((fork.makefile("rb").read() or b"\1")[0])


if __name__ == "__main__":
    ask() if sys.argv[1:] else serve()
