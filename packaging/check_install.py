"""Install cryomend as users do, away from the checkout, and refine the demo with no display.

check_install.py          the wheel, with pip, read-only
check_install.py --all    also the git URL with pip, and both with `uv tool install` and fresh libraries
"""

import itertools
import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import gemmi
from run import ROOT, program


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=ROOT)
        (wheel,) = folder.glob("*.whl")
        sources = {"wheel": wheel, "git": f"git+{ROOT.as_uri()}"}
        ways = list(itertools.product(sources, (with_pip, with_uv)))
        for source, installer in ways if "--all" in sys.argv else ways[:1]:
            place = folder / f"{source}_{installer.__name__}"
            refine_demo(installer(sources[source], place), place)


def with_pip(source: object, place: Path) -> Path:
    """Borrows this environment's libraries, to save minutes."""
    call(sys.executable, "-m", "venv", "--without-pip", place)
    python = program("python.exe" if os.name == "nt" else "python", place)
    call(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps", source)
    # A folder named here is searched, but its own .pth files, and so the checkout, are not.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(place)}))
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
    return program("cryomend", place)


def with_uv(source: object, place: Path) -> Path:
    folders = {"UV_TOOL_DIR": str(place / "tools"), "UV_TOOL_BIN_DIR": str(place / "bin"), "UV_LINK_MODE": "copy"}
    uv = (sys.executable, "-m", "uv")
    call(*uv, "tool", "install", "--quiet", "--python", sys.executable, source, env=os.environ | folders)
    return place / "bin" / "cryomend"


def refine_demo(command: Path, place: Path) -> None:
    installed = {path: path.stat().st_mode for path in place.rglob("*") if not path.is_symlink()}
    for path, mode in installed.items():
        path.chmod(mode & ~0o222)
    try:
        with tempfile.TemporaryDirectory() as home:
            environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
            environment |= {"CRYOMEND_CACHE": str(Path(home, "cache")), "PYTHONDONTWRITEBYTECODE": "1"}
            call(command, "demo", "--out", "demo", "--effort", "quick", cwd=home, env=environment)
            atoms = gemmi.read_structure(str(Path(home, "demo", "refined.cif")))[0].count_atom_sites()
    finally:
        for path, mode in installed.items():
            path.chmod(mode)
    # Root ignores permissions, so look for what it wrote.
    if written := [path for path in place.rglob("*") if not path.is_symlink() and path not in installed]:
        sys.exit(f"{place.name}: the job wrote into its installation: {written[:3]}")
    if atoms < 2000:
        sys.exit(f"{place.name}: the refined demo has only {atoms} atoms.")
    print(f"{place.name}: the demo refined, with {atoms} atoms.")


def call(*command: object, cwd: Path | str | None = None, env: dict[str, str] | None = None) -> None:
    subprocess.run([str(word) for word in command], cwd=cwd, env=env, check=True)


if __name__ == "__main__":
    main()
