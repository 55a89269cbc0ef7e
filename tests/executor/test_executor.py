import io
import json
import threading
import time

import numpy as np
import pytest

from cryomend.checksums import checksum
from cryomend.engine.settings import Settings
from cryomend.errors import Cancelled
from cryomend.executor import Executor
from cryomend.executor.checkpoints import Checkpoints
from cryomend.executor.plain_data import decode, encode
from cryomend.progress import Progress


def doubled(task, stop):
    time.sleep(0.01 * (task.sum() % 3))
    return {"twice": 2 * task}


def waits_or_fails(task, stop):
    if task == "fail":
        raise ZeroDivisionError
    assert stop.wait(30)


TASKS = [np.arange(size) for size in range(6)]


def test_results_keep_the_order_of_their_tasks():
    updates = []
    results = Executor(3).map(doubled, TASKS, Progress(updates.append), "Doubling")
    assert [result["twice"].tolist() for result in results] == [(2 * task).tolist() for task in TASKS]
    assert [update.fraction for update in updates] == [done / 6 for done in range(7)]


def test_a_failure_or_a_cancel_stops_the_other_tasks():
    threads, progress = threading.active_count(), Progress()
    with pytest.raises(ZeroDivisionError):
        Executor(2).map(waits_or_fails, ["wait", "fail", "wait"])
    timer = threading.Timer(0.05, progress.stop.set)
    timer.start()
    with pytest.raises(Cancelled):
        Executor(2).map(waits_or_fails, ["wait"] * 5, progress)
    timer.join()
    assert threading.active_count() <= threads


def test_only_the_same_task_is_resumed(tmp_path):
    Executor(checkpoints=tmp_path / "saved").map(doubled, TASKS[:4])
    executor = Executor(checkpoints=tmp_path / "saved")
    results = executor.map(doubled, [*TASKS, TASKS[3].astype(np.uint64), TASKS[3][::-1], TASKS[3][:, None]])
    assert executor.resumed == 4 and results[3]["twice"].tolist() == [0, 2, 4]


def test_damaged_and_foreign_checkpoints_are_computed_again(tmp_path):
    Executor(checkpoints=tmp_path).map(doubled, TASKS)
    paths = list(tmp_path.iterdir())
    foreign = io.BytesIO()
    np.savez(foreign, outline=np.frombuffer(json.dumps({"record": ["pathlib:Path", {}]}).encode(), np.uint8))
    whole = foreign.getvalue() + checksum(paths[3], foreign.getvalue())
    spoilt = b"", b"text", paths[2].read_bytes()[:200], whole, paths[5].read_bytes()
    for path, content in zip(paths, spoilt, strict=False):
        path.write_bytes(content)
    executor = Executor(checkpoints=tmp_path)
    assert [len(result["twice"]) for result in executor.map(doubled, TASKS)] == list(range(6))
    assert executor.resumed == 1
    executor.map(doubled, TASKS)
    assert executor.resumed == 1 + 6


def test_no_changed_byte_of_a_checkpoint_goes_unnoticed(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    checkpoints.save("key", np.arange(3))
    whole = (path := tmp_path / "key.npz").read_bytes()
    assert checkpoints.load(["key"])[0].tolist() == [0, 1, 2]
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 9]) + whole[place + 1 :])
        assert not checkpoints.load(["key"])


def test_checkpoints_that_cannot_be_written_cost_nothing(tmp_path):
    (tmp_path / "file").touch()
    assert len(Executor(checkpoints=tmp_path / "file" / "saved").map(doubled, TASKS)) == 6


def test_records_survive_packing(protein):
    outline, arrays = encode([protein, Settings(excluded_entries=frozenset({"1abc"})), (np.float32(2), None, 1e-300)])
    model, settings, rest = decode(json.loads(json.dumps(outline)), arrays)
    assert model.header == protein.header and (model.xyz == protein.xyz).all()
    assert settings.excluded_entries == {"1abc"} and rest == (2, None, 1e-300) and rest[0].dtype == np.float32


def test_clearing_checkpoints_spares_other_files(tmp_path):
    (tmp_path / "notes.npz").write_text("mine")
    with Executor(checkpoints=tmp_path) as executor:
        executor.map(doubled, [np.arange(3)])
    assert len(list(tmp_path.iterdir())) == 2
    Checkpoints(tmp_path).clear()
    assert [path.name for path in tmp_path.iterdir()] == ["notes.npz"]
