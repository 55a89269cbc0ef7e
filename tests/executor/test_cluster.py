"""A real scheduler and workers, each a process of its own on loopback."""

import contextlib
import json
import socket
import subprocess
import sys
import threading
import time
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import cryomend
from assemblies import bent
from cryomend.errors import Cancelled, CryomendError, InputError
from cryomend.executor import Executor
from cryomend.progress import Progress

distributed = pytest.importorskip("distributed")


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


@pytest.fixture
def cluster(tmp_path):
    processes = []

    def start(name, *arguments):
        (tmp_path / name).mkdir()
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local]
        processes.append(subprocess.Popen(command, cwd=tmp_path / name, stderr=subprocess.DEVNULL))
        return processes[-1]

    def address():
        with contextlib.suppress(OSError, ValueError):
            return json.loads((tmp_path / "scheduler/at.json").read_text())["address"]

    def worker(name):
        return start(name, "worker", address(), "--nthreads", "1", "--no-nanny", "--name", name)

    try:
        scheduler = start("scheduler", "scheduler", "--port", "0", "--scheduler-file", "at.json")
        yield SimpleNamespace(address=until(address), scheduler=scheduler, start_worker=worker)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_model(cluster, protein, density):
    workers = {name: cluster.start_worker(name) for name in ("first", "second")}
    job = partial(cryomend.refine, bent(protein, 1.0), density, 3.5, effort="quick", seed=3)
    local, rebuilding = job(), threading.Event()
    with distributed.Client(cluster.address) as client:
        client.wait_for_workers(2, 120)
        names = {address: about["name"] for address, about in client.scheduler_info()["workers"].items()}

        def kill_the_busy_one():
            rebuilding.wait(600)
            busy = until(lambda: [address for address, tasks in client.processing().items() if tasks])
            workers[names[busy[0]]].kill()

        killer = threading.Thread(target=kill_the_busy_one, daemon=True)
        killer.start()
        progress = Progress(lambda update: update.stage.startswith("Rebuilding") and rebuilding.set())
        remote = job(scheduler=cluster.address, progress=progress)
        assert not killer.is_alive() and len(client.nthreads()) == 1
    np.testing.assert_array_equal(remote.model.xyz, local.model.xyz)
    np.testing.assert_array_equal(remote.model.b, local.model.b)


def test_waiting_for_workers_is_said_and_a_lost_scheduler_is_named(cluster):
    with Executor(scheduler=cluster.address) as executor:
        stop = threading.Event()
        with pytest.raises(Cancelled):
            executor.map(np.add, [1], Progress(lambda update: "Waiting" in update.stage and stop.set(), stop))
        progress = Progress(lambda update: "Waiting" in update.stage and cluster.scheduler.kill())
        with pytest.raises(CryomendError, match="was lost"):
            executor.map(np.add, [1], progress)


def test_an_address_where_nothing_answers_is_refused(monkeypatch):
    monkeypatch.setattr("cryomend.executor.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"):
            Executor(scheduler=address)
