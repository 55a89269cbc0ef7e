from importlib import import_module

import pytest

from cryomend_app.background import Background
from cryomend_app.worker.process import Task, Worker

SOURCE = """
import os
import time

def wait_for(progress, path):
    for _ in range(500):
        progress.check()
        if path.exists():
            return "seen"
        time.sleep(0.01)


def touch(_, path):
    path.touch()
    return "touched"


def compile_two(_):
    from numba import njit

    inner = njit(lambda: 41)
    return njit(lambda: inner() + 1)()


def spin(_):
    while True:
        pass


def process_id(_):
    return os.getpid()
"""


@pytest.fixture
def chores(tmp_path, monkeypatch):
    """A module of tasks that a worker can import."""
    (tmp_path / "chores.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    return import_module("chores")


def test_the_newest_request_wins(user):
    background, delivered = Background(user.window), []
    for value in range(5):
        background.run(lambda value=value: value, delivered.append, "key")
    user.wait(lambda: background.idle)
    background.close()
    assert delivered == [0, 4]


def test_a_task_that_will_not_stop_is_killed_and_the_next_one_runs(user, chores):
    worker, heard = Worker(user.window, patience=0.2), []
    worker.submit(Task(chores.process_id, done=heard.append))
    spinning = worker.submit(Task(chores.spin, done=heard.append, failed=heard.append))
    worker.submit(Task(chores.process_id, done=heard.append))
    user.wait(lambda: heard)
    worker.drop(spinning)
    user.wait(lambda: worker.idle)
    worker.close()
    assert len(set(heard)) == len(heard) == 2 and not worker.process.is_alive()


def test_work_that_nobody_asked_for_gives_way_and_is_then_done(user, chores, tmp_path):
    worker, heard, flag = Worker(user.window, patience=60), [], tmp_path / "flag"
    worker.submit(Task(chores.wait_for, (flag,), heard.append, heard.append, gives_way=True))
    worker.submit(Task(chores.touch, (flag,), heard.append))
    user.wait(lambda: worker.idle)
    worker.close()
    assert heard == ["touched", "seen"]


def test_a_worker_says_once_when_it_compiles_and_when_that_is_over(user, chores):
    worker, heard = Worker(user.window, patience=60), []
    worker.compiling_changed.connect(lambda: heard.append(worker.compiling))
    worker.submit(Task(chores.compile_two, done=heard.append))
    user.wait(lambda: worker.idle)
    worker.close()
    assert heard == [True, False, 42]
