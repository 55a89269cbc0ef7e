"""cryomend's side of the speed table: speed.py [MODEL,MAP,RESOLUTION ...]. The default is the bundled example.

Commands are timed as whole processes, after one run that fills the compile cache. Run nothing else meanwhile.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import fragments
import startup

from cryomend.library.demo import demo_files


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
    model, density, resolution = case.split(",")

    def command(job, *options, out="a.cif"):
        return [job, model, density, "--resolution", resolution, "--out", str(folder / out), *options]

    quick = command("refine", "--effort", "quick", "--threads", "1")
    seconds(quick)
    threaded = seconds(command("refine", "--threads", "2"))[0]
    paired = seconds(*(command("refine", "--threads", "1", out=out) for out in ("a.cif", "b.cif")))[0]
    return seconds(quick)[1], threaded, 100 * paired / (2 * threaded), seconds(command("fit-b"))[0]


def main():
    demo = demo_files()
    print(f"{'':36}{'quick, CPU s':>14}{'default, s':>14}{'two threads, %':>16}{'fit-b, s':>12}")
    for case in sys.argv[1:] or [f"{demo.model},{demo.map},{demo.resolution}"]:
        with tempfile.TemporaryDirectory() as folder:
            quick, default, throughput, fit = row(case, Path(folder))
        name = "/".join(Path(case.split(",")[0]).parts[-2:])
        print(f"{name:36}{quick:14.1f}{default:14.1f}{throughput:16.0f}{fit:12.1f}", flush=True)
    fragments.main()
    startup.main()


if __name__ == "__main__":
    main()
