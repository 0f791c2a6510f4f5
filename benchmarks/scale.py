"""The signature command on synthetic users, at two sizes: its time and peak memory."""

import tempfile
from pathlib import Path

from harness import measured, recfw_command, report


def row(users, folder):
    sizes = ["--set", f"synthetic.users={users}", "--set", f"synthetic.items={users // 5}"]
    command = recfw_command("pipeline", "--plugins", "hdbscan,rsvd,pearson", "--no-track", *sizes)
    seconds, memory = measured(command, folder)
    return {"users": users, "items": users // 5, "seconds": seconds, "peak GB": memory}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        report([row(users, Path(folder)) for users in (10_000, 100_000)])
