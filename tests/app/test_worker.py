from cryomend_app.background import Background
from cryomend_app.work.worker import Task, Worker

SOURCE = """
import os

def spin(_):
    while True:
        pass


def process_id(_):
    return os.getpid()
"""


def test_the_newest_request_wins(user):
    background, delivered = Background(user.window), []
    for value in range(5):
        background.run(lambda value=value: value, delivered.append, "key")
    user.wait(lambda: background.idle)
    background.close()
    assert delivered == [0, 4]


def test_a_task_that_will_not_stop_is_killed_and_the_next_one_runs(user, tmp_path, monkeypatch):
    (tmp_path / "stubborn.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    import stubborn

    worker, heard = Worker(user.window, patience=0.2), []
    worker.submit(Task(stubborn.process_id, done=heard.append))
    spinning = worker.submit(Task(stubborn.spin, done=heard.append, failed=heard.append))
    worker.submit(Task(stubborn.process_id, done=heard.append))
    user.wait(lambda: heard)
    worker.drop(spinning)
    user.wait(lambda: worker.idle)
    worker.close()
    assert len(set(heard)) == len(heard) == 2 and not worker.process.is_alive()
