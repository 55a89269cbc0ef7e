"""Time each feature through the window, the command line and Python, on a small and a large model.

    xvfb-run -a -s "-screen 0 1920x1200x24" python benchmarks/features.py [--features dock refine] [--sizes small]

A command is timed as a whole process, and a Python call in a fresh one, with the imports that it sets off. The window
is timed, with its workers started and its view drawing, from the action until the result is there. Memory is the peak
resident size of a process and its workers together. Run `--sizes small` first after installing, to compile.
"""

import argparse
import json
import pickle
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
from startup import COMMAND
from window import Session

import cryomend

COPIES = {"small": 1, "large": 8}
JOBS = ("dock", "complete", "register", "refine", "fit_b", "validate", "triage")
FEATURES = ("open", *JOBS, "report", "export", "save", "load")
OFFERED = {"window": FEATURES, "command": (*JOBS, "report"), "python": ("open", *JOBS, "report", "export")}
LEAST_RIGHT = 0.5
"""Of `share_right`. It tells work from none: every start scores about 0."""
SAMPLE_INTERVAL = 0.05
NOTES = """
`validate` is at depth `quick`, which the window does unasked, and `triage` at `deep`. `refine` is at the `quick` effort
on the large model. The command for `report` validates too. One window does every feature in turn, so its memory
includes what earlier ones left."""

Call = tuple[str, str, str, dict[str, Any]]
"""A feature, the job that does it, that job's starting model, and its options. Files are in the working directory."""


def call_for(feature: str, size: str) -> Call:
    from feature_cases import ROUGH, SLIPPED_SELECTION, STARTS
    from size import RESOLUTION

    options = {
        "register": {"select": SLIPPED_SELECTION, "out": f"{feature}.cif"},
        "refine": {"effort": "quick" if size == "large" else "standard", "out": f"{feature}.cif"},
        "validate": {"depth": "quick", "json": "validate.json"},
        "triage": {"json": "triage.json"},
        "report": {"depth": "quick", "report": "report.html"},
    }.get(feature, {"out": f"{feature}.cif"})
    job = "validate" if feature in ("triage", "report") else feature
    return feature, job, STARTS.get(feature, ROUGH), {"resolution": RESOLUTION, **options}


@contextmanager
def timed(feature: str) -> Iterator[None]:
    """Tells the parent process when the work ran."""
    began = time.time()
    yield
    print(json.dumps([feature, began, time.time()]), flush=True)


def through_python(feature: str, job: str, start: str, options: dict[str, Any]) -> None:
    if feature in JOBS:
        with timed(feature):
            getattr(cryomend, job)(start, "map.mrc", **options)
    elif feature == "report":
        found = cryomend.validate(start, "map.mrc", **options | {"report": None})
        with timed(feature):
            found.save_report(options["report"])
    else:
        with timed("open"):
            model = cryomend.read_model(start)
            assert cryomend.read_map("map.mrc").values.std() > 0
        with timed("export"):
            cryomend.write_model(model, options["out"])


def through_window(session: Session, feature: str, job: str, start: str, options: dict[str, Any]) -> None:
    window, document = session.window, session.document

    def act(step: str, action: Callable[[], object], until: Callable[[], object] | None = None) -> None:
        """A step that only leads up to the feature is not timed."""
        with timed(feature) if step == feature else nullcontext():
            action()
            session.wait(until)
        session.wait()

    def choose(command: str, name: str) -> None:
        """A menu entry, with `name` as the answer to its file dialog."""
        dialog = "PyQt6.QtWidgets.QFileDialog"
        with (
            patch(f"{dialog}.getSaveFileName", return_value=(name, "")),
            patch(f"{dialog}.getOpenFileNames", return_value=([name], "")),
        ):
            window.commands[command].trigger()

    document.reset()
    act("open", partial(window.files.open, [Path(start), Path("map.mrc")]))
    if feature in (*JOBS, "report"):
        enter_resolution = partial(document.set_options, resolution=options["resolution"])
        act("validate", enter_resolution, lambda: window.scoring.worker.idle)
    if feature in JOBS and feature != "validate":
        document.set_options(effort=options.get("effort", "standard"))
        window.navigation.go_to_text(options.get("select", ""))
        session.wait()
        act(feature, window.commands[f"job {job}"].trigger, lambda: not window.jobs.running)
    elif feature in ("report", "export"):
        act(feature, partial(choose, feature, options.get("report") or options["out"]))
        return
    elif feature in ("save", "load"):
        act("save", partial(choose, "save", "project.cryomend"))
        document.reset()
        act("load", partial(choose, "open", "project.cryomend"))
    if "json" in options:
        assert document.scores.deep == (feature == "triage")
        pickle.loads(document.scores.sealed).save_json(options["json"])
    else:
        cryomend.write_model(document.model, options["out"])


def run_calls(interface: str, calls: list[Call]) -> None:
    """The child process's side."""
    if interface == "python":
        through_python(*calls[0])
        return
    session = Session(Path("preferences").absolute())
    session.window.warm_up()
    session.wait()
    for call in calls:
        through_window(session, *call)
    session.window.shut_down()


def resident_gigabytes(process: psutil.Process) -> float:
    with suppress(psutil.NoSuchProcess):
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e9
    return 0.0


def measure(interface: str, calls: list[Call], folder: Path) -> dict[str, tuple[float, float]]:
    """Runs one process, and gives each feature's seconds and gigabytes."""
    feature, job, start, options = calls[0]
    command = [sys.executable, __file__, "--child", interface, json.dumps(calls)]
    if interface == "command":
        command = [*COMMAND, job.replace("_", "-"), start, "map.mrc", *(f"--{k}={v}" for k, v in options.items())]
    samples, began = [], time.time()
    with (folder / "output").open("w") as output, (folder / "log").open("w") as log:
        process = psutil.Popen(command, cwd=folder, stdout=output, stderr=log)
        while process.poll() is None:
            samples.append((time.time(), resident_gigabytes(process)))
            time.sleep(SAMPLE_INTERVAL)
    if process.returncode:
        sys.exit((folder / "log").read_text())
    lines = (folder / "output").read_text().splitlines()
    spans = [(feature, began, time.time())] if interface == "command" else map(json.loads, lines)
    return {
        name: (end - first, max(size for when, size in samples if first - 3 * SAMPLE_INTERVAL < when < end))
        for name, first, end in spans
        if name in {call[0] for call in calls}
    }


def main() -> None:
    from feature_cases import share_right, write_case  # not at the top, where the timed processes would import it

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, choices in (("features", FEATURES), ("interfaces", OFFERED), ("sizes", COPIES)):
        parser.add_argument(f"--{name}", nargs="+", choices=list(choices), default=list(choices))
    chosen = parser.parse_args()
    columns: dict[str, dict[str, str]] = {}
    for size in chosen.sizes:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            truth = write_case(COPIES[size], folder := Path(name))
            for interface in chosen.interfaces:
                cells = columns[f"{truth.residue_count:,} residues: {interface}"] = {}
                calls = [call_for(feature, size) for feature in chosen.features if feature in OFFERED[interface]]
                for batch in [calls] if interface == "window" else [[call] for call in calls]:
                    for feature, (seconds, gigabytes) in measure(interface, batch, folder).items():
                        (result,) = folder.glob(f"{feature}.*")
                        right = share_right(feature, truth, result)
                        result.unlink()
                        verdict = "" if right > LEAST_RIGHT else " **wrong**"
                        cells[feature] = f"{seconds:.2f} s, {gigabytes:.2f} GB{verdict}"
                        print(size, interface, feature, cells[feature], f"{right:.0%} right", file=sys.stderr)
    print(f"| Feature | {' | '.join(columns)} |\n{'|---' * (1 + len(columns))}|")
    for feature in chosen.features:
        print(f"| {feature} | {' | '.join(cells.get(feature, '') for cells in columns.values())} |")
    print(NOTES)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        run_calls(sys.argv[2], json.loads(sys.argv[3]))
    else:
        main()
