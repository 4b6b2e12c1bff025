"""A real Dask scheduler and its workers, as processes on the loopback interface."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from distributed import Client

PATIENCE = 120  # seconds, on a busy machine


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        file = folder / "scheduler.json"
        self.scheduler = self.start(
            "scheduler", "--port=0", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={file}"
        )
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = stack.enter_context(Client(self.address, set_as_default=False))

    def start(self, command, *arguments, path=None):
        """`path` goes before the others on which Python looks for modules."""
        paths = [str(each) for each in (path, Path(__file__).parent, os.environ.get("PYTHONPATH")) if each]
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", command, *arguments, "--host=127.0.0.1", "--no-dashboard"],
            cwd=self.folder,
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join(paths), "DASK_TEMPORARY_DIRECTORY": str(self.folder)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def add_workers(self, count, path=None):
        wanted = len(self.client.nthreads()) + count
        options = self.address, "--nthreads=1", "--no-nanny", "--dashboard-address=127.0.0.1:0"
        processes = [self.start("worker", *options, path=path) for _ in range(count)]
        self.client.wait_for_workers(wanted, timeout=PATIENCE)
        return processes

    def remove(self, worker):
        left = len(self.client.nthreads()) - 1
        worker.kill()
        wait_until(lambda: len(self.client.nthreads()) == left)


@contextmanager
def running(folder, workers):
    with ExitStack() as stack:
        cluster = Cluster(folder, stack)
        if workers:
            cluster.add_workers(workers)
        yield cluster


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def die_once(frame, mark, partition_info=None):
    """The first worker to reach partition 5 ends there and then."""
    if partition_info and partition_info["number"] == 5 and not mark.exists():
        mark.write_text(str(os.getpid()))
        os._exit(1)
    return frame


def away_from(frame, client_pid):
    assert os.getpid() != client_pid, "a partition was computed by the client"
    return frame
