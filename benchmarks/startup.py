"""What a new user waits for: `cryomend --help`, and the compiling that the first job does. Times whole processes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

COMMAND = [sys.executable, "-m", "cryomend_app.launch"]


def seconds(command: list[str], **environment: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
    return time.perf_counter() - start


def main() -> None:
    empty, helping = (
        statistics.median(seconds(command) for _ in range(9))
        for command in ([sys.executable, "-c", "pass"], [*COMMAND, "--help"])
    )
    print(f"cryomend --help: {helping - empty:.2f} s more than an empty Python (target: under 0.3 s)")
    from cryomend import demo_files

    demo = demo_files()
    with tempfile.TemporaryDirectory() as folder:
        job = ["refine", str(demo.model), str(demo.map), "-r", str(demo.resolution), "-o", f"{folder}/refined.cif"]
        first, later = (seconds([*COMMAND, *job], CRYOMEND_CACHE=folder) for _ in range(2))
    print(f"First refinement: {first - later:.1f} s more than a later one of {later:.1f} s (target: under 30 s)")


if __name__ == "__main__":
    main()
