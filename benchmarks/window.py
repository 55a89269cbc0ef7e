"""Time the window: python benchmarks/window.py [--large MODEL MAP RESOLUTION]. It needs a display, such as Xvfb's.

The large model is otherwise 21 copies of the demo (6,000 residues) in a simulated map. Run it twice after installing,
since the first run compiles. The 3D view is not drawn while the other things are timed, because software OpenGL would
swamp them: drawing has rows of its own.
"""

import argparse
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partialmethod
from pathlib import Path
from statistics import median
from typing import Any

from startup import seconds

FIRST_PICTURE, REFINED = "--until-first-picture", "--until-refined"


def report(name: str, value: float, unit: str, target: str = "") -> None:
    print(f"| {name} | {value:,.{2 if unit == 's' else 0}f} {unit} | {target} |", flush=True)


def launch_and_leave(until: str, preferences: str) -> None:
    """Run `cryomend demo`, and end at the first frame with model and map, or after pressing Refine at that frame."""
    import platformdirs

    from cryomend_app import launch, window

    def watch(main: Any, original: Callable) -> None:
        def frame_ended() -> None:
            drawn = {name[0] for name, layer in main.view.stage.layers.items() if len(layer.mesh.cells)}
            if {"solid", "glass"} <= drawn and not main.jobs.jobs:
                main.commands["job refine"].trigger() if until == REFINED else os._exit(0)

        def job_changed() -> None:
            if main.jobs.jobs and not main.jobs.running:
                os._exit(main.jobs.jobs[0].status != "Done")

        main.view.drawn_frame.connect(frame_ended)
        main.jobs.changed.connect(job_changed)
        original(main)

    def make_watched(make: Callable = window.make_application) -> Any:
        from cryomend_app.main_window import MainWindow

        MainWindow.show = partialmethod(watch, MainWindow.show)
        return make()

    window.make_application = make_watched
    platformdirs.user_config_path = lambda *_, **__: Path(preferences)
    sys.argv[1:] = ["demo"]
    launch.main()


def launch_seconds(until: str, folder: Path, **environment: str) -> float:
    return seconds([sys.executable, __file__, until, str(folder)], **environment)


class Session:
    def __init__(self, folder: Path) -> None:
        from cryomend_app.platform_setup import prepare_process

        prepare_process()
        from cryomend_app.main_window import MainWindow
        from cryomend_app.preferences import Preferences
        from cryomend_app.window import make_application

        self.application = make_application()
        preferences = Preferences(folder)
        preferences.set("deep", "no")
        self.window = MainWindow(preferences)
        self.document, self.view = self.window.document, self.window.view
        self.window.notices.posted.connect(lambda notice: notice.error and print(notice, file=sys.stderr))
        self.window.resize(1366, 768)
        self.window.show()

    def wait(self, condition: Callable[[], object] | None = None) -> None:
        from PyQt6.QtCore import QEventLoop, QTimer

        loop, timer = QEventLoop(), QTimer()
        timer.timeout.connect(lambda: (condition() if condition else self.window.idle) and loop.quit())
        timer.start(2)
        loop.exec()

    def open(self, model: Path, density: Path, resolution: float) -> None:
        self.document.reset()
        self.window.opener.open([model, density], resolution)
        self.wait()

    @contextmanager
    def undrawn(self) -> Iterator[None]:
        self.view.canvas.setUpdatesEnabled(False)
        yield
        self.view.canvas.setUpdatesEnabled(True)

    def milliseconds(self, *commands: str) -> float:
        """The median from a command to a scene that is ready to draw."""
        times = []
        with self.undrawn():
            for command in commands * 4:
                start = time.perf_counter()
                self.window.commands[command].trigger()
                self.view.refresh_now()
                times.append(1000 * (time.perf_counter() - start))
                self.wait()
        return median(times)

    def longest_stall(self, start: Callable[[], object]) -> float:
        beats = [time.perf_counter()]
        with self.undrawn():
            start()
            self.wait(lambda: beats.append(time.perf_counter()) or self.window.idle)
        return 1000 * max(later - earlier for earlier, later in itertools.pairwise(beats))

    def time_repairs(self, name: str, firsts: tuple[int, ...]) -> None:
        repairs, times = self.window.repairs, []
        for first in firsts:
            self.window.navigation.go_to(first, first + 9)
            self.wait()
            with self.undrawn():
                start = time.perf_counter()
                self.window.commands["rebuild"].trigger()
                self.wait(lambda: not repairs.searching)
                times.append(time.perf_counter() - start)
            repairs.reject()
        report(f"Alternatives for 10 residues, {name}", median(times), "s", "1 s")

        model, seen = self.document.model, set()
        atom = int(model.atoms_named("CA")[firsts[-1] + 4])

        def drag() -> bool:
            elapsed = time.perf_counter() - start
            repairs.pull(atom, model.xyz[atom] + elapsed * self.view.camera.axes[1])
            seen.add(self.document.preview)
            return elapsed > 3

        with self.undrawn():
            start = time.perf_counter()
            self.wait(drag)
        repairs.reject()
        report(f"Pull, {name}", (len(seen) - 1) / 3, "updates/s", "30 a second")

    def time_drawing(self, name: str) -> None:
        frames: list[float] = []
        self.wait()
        self.view.drawn_frame.connect(frames.append)

        def draw() -> float:
            frames.clear()
            self.view.refresh_now()
            self.wait(lambda: frames)
            return 1000 * frames[0]

        report(f"Drawing {name}, still", draw(), "ms")
        turning = []
        for _ in range(8):
            self.view.move_to(self.view.camera.turned(0.05, 0))
            turning.append(draw())
        report(f"Drawing {name}, turning", median(turning[2:]), "ms")
        self.view.drawn_frame.disconnect(frames.append)


def large_case(folder: Path) -> tuple[Path, Path, float]:
    import numpy as np

    import cryomend
    from cryomend.maps.simulate import simulate_map
    from cryomend.symmetry.assembly import assembly_of

    unit, operators = cryomend.read_model(cryomend.demo_files().reference), np.tile(np.eye(4), (21, 1, 1))
    operators[:, :3, 3] = np.array(list(np.ndindex(3, 3, 3)))[:21] * (np.ptp(unit.xyz, axis=0) + 2)
    model = assembly_of(unit, operators)
    cryomend.write_model(replace(model, header=replace(model.header, operators=None)), folder / "large.cif")
    cryomend.write_map(simulate_map(model, 4.1, noise=1.0), folder / "large.mrc")
    return folder / "large.cif", folder / "large.mrc", 4.1


def write_huge_map(source: Path, path: Path) -> None:
    import numpy as np

    import cryomend

    density = cryomend.read_map(source)
    huge = density.box((np.array(density.values.shape) - 400) // 2, np.full(3, 400))
    noise = np.random.default_rng(0).standard_normal(huge.values.shape, np.float32)
    cryomend.write_map(replace(huge, values=huge.values + 0.2 * density.values.std() * noise), path)


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", nargs=3, metavar=("MODEL", "MAP", "RESOLUTION"))
    given = parser.parse_args().large
    print("| What | Measured | Target |\n|---|---|---|")
    launch = median(launch_seconds(FIRST_PICTURE, folder) for _ in range(3))
    report("From launch to the first picture of the demo, drawing included", launch, "s", "3 s")
    first, later = (launch_seconds(REFINED, folder, CRYOMEND_CACHE=str(folder)) for _ in range(2))
    report(f"From launch to the refined demo: a first run's wait beyond {later:.0f} s", first - later, "s", "30 s")

    from cryomend.library.demo import demo_files

    session, demo = Session(folder), demo_files()
    large = (Path(given[0]), Path(given[1]), float(given[2])) if given else large_case(folder)
    write_huge_map(large[1], folder / "huge.mrc")
    window, document = session.window, session.document

    for name, case in (("demo", (demo.model, demo.map, demo.resolution)), ("large model", large)):
        session.open(*case)
        session.time_drawing(f"the {name}")
        report(f"Recolour, {name}", session.milliseconds("colouring:b", "colouring:correlation"), "ms", "100 ms")
        session.time_repairs(name, (20, 45, 70, 110))
        report(f"Recontour a close-up, {name}", session.milliseconds("level up", "level down"), "ms", "50 ms")
        session.time_drawing(f"a close-up of the {name}")
        session.view.show_all()
        session.wait()
        document.set_options(effort="quick")
        stall = session.longest_stall(window.commands["job refine"].trigger)
        report(f"Longest stall while the {name} refines", stall, "ms", "100 ms")
    stall = session.longest_stall(lambda: window.opener.open([folder / "huge.mrc"]))
    report("Longest stall while a 400³ map loads", stall, "ms", "100 ms")
    window.shut_down()


if __name__ == "__main__":
    if sys.argv[1:2] in ([FIRST_PICTURE], [REFINED]):
        launch_and_leave(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            main(Path(name))
