"""cryomend's side of the speed table: speed.py [MODEL,MAP,RESOLUTION ...]. The default is the bundled example.

Commands are timed as whole processes: the median of three, after a run that fills the compile cache. Run nothing else
meanwhile, and let Python write its bytecode files.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import fragments
import numpy as np
import startup
from examples import best, first_chain, given_cases

from cryomend.maps.correlation import residue_correlation
from cryomend.maps.fourier import FourierBox
from cryomend.maps.model_density import structure_factors
from cryomend.maps.mrc import read_map
from cryomend.model.formats.io import read_model
from cryomend.validation.scores.q_score import q_scores

REPEATS = 3
COLUMNS = (
    "quick, CPU s",
    "default, s",
    "two threads, %",
    "fit-b, s",
    "correlation and Q, ms",
    "model density, ms",
    "25 fragments, ms",
)


def seconds(*commands):
    """The wall and CPU time of cryomend commands that run at once."""
    began, before = time.perf_counter(), os.times()
    jobs = [
        subprocess.Popen([*startup.COMMAND, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for command in commands
    ]
    if any([job.wait() for job in jobs]):
        sys.exit(f"A command failed: {commands}")
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - began, cpu


def row(case, folder):
    model, density, resolution = case

    def command(job, *options, out="a.cif"):
        return [job, model, density, "--resolution", resolution, "--out", str(folder / out), *options]

    quick = command("refine", "--effort", "quick", "--threads", "1")
    pair = [command("refine", "--threads", "1", out=out) for out in ("a.cif", "b.cif")]
    jobs = [quick], [command("refine", "--threads", "2")], pair, [command("fit-b")]
    seconds(quick)
    (_, quick_cpu), (threaded, _), (paired, _), (fit, _) = np.median(
        [[seconds(*commands) for commands in jobs] for _ in range(REPEATS)], 0
    )
    atoms, values, limit = read_model(model), read_map(density), float(resolution)
    return (
        quick_cpu,
        threaded,
        100 * paired / (2 * threaded),
        fit,
        1000 * best(lambda: (residue_correlation(atoms, values, limit), q_scores(atoms.xyz, values))),
        1000 * best(lambda: structure_factors(atoms, FourierBox(values, limit))),
        np.median(fragments.milliseconds(first_chain(*case))[-1]),
    )


def main():
    print("| Case |", " | ".join(COLUMNS), "|\n" + "|---" * (len(COLUMNS) + 1) + "|")
    for case in given_cases():
        with tempfile.TemporaryDirectory() as folder:
            figures = row(case, Path(folder))
        print("|", "/".join(Path(case[0]).parts[-2:]), "|", *(f"{figure:.3g} |" for figure in figures), flush=True)
    print(flush=True)
    kernels = [sys.executable, Path(__file__).with_name("kernels.py"), *sys.argv[1:2]]
    subprocess.run(kernels, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}, check=True)
    startup.main()


if __name__ == "__main__":
    main()
