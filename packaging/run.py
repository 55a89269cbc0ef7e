"""Set up a checkout in .venv, and then run something in it.

python3 packaging/run.py demo            open the window on the bundled example
python3 packaging/run.py test [ARGS]     run the tests; ARGS go to pytest
python3 packaging/run.py lint            run ruff, mypy and import-linter
python3 packaging/run.py wheel           build the wheel, install it elsewhere, and refine the demo with it
python3 packaging/run.py bundle          build a folder that needs no Python, in dist/
python3 packaging/run.py COMMAND [ARGS]  any other cryomend command
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
WINDOW_PACKAGES = (ROOT / "packaging" / "debian-packages.txt").read_text(encoding="utf-8").split()
VIRTUAL_DISPLAY_PACKAGES = ["xvfb", "xauth"]
PDBX_DICTIONARY_PACKAGES = ["libcifpp-data"]


def main(arguments: list[str]) -> None:
    if not arguments:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036 (this script is what tells an older Python so)
        sys.exit("cryomend needs Python 3.11 or later. Install it from python.org, and run this command with it.")
    task, *rest = arguments
    if task == "test":
        install_system_packages(WINDOW_PACKAGES + VIRTUAL_DISPLAY_PACKAGES + PDBX_DICTIONARY_PACKAGES)
        install("dev")
        run(*virtual_display(), program("python"), "-m", "pytest", *rest, folder=ROOT)
    elif task == "lint":
        install("dev")
        for tool, *options in (("ruff", "check"), ("ruff", "format", "--check"), ("mypy",), ("lint-imports",)):
            run(program(tool), *options, folder=ROOT)
    elif task == "wheel":
        install("dev")
        run(program("python"), ROOT / "packaging" / "check_install.py", *rest)
    elif task == "bundle":
        install("bundle")
        run(program("pyinstaller"), "--noconfirm", ROOT / "packaging" / "cryomend.spec", *rest, folder=ROOT)
    else:
        if arguments == ["demo"]:
            install_system_packages(WINDOW_PACKAGES)
        install()
        run(program("cryomend"), *arguments)


def program(name: str, environment: Path = ENVIRONMENT) -> Path:
    return Path(sysconfig.get_path("scripts", "venv", {"base": str(environment)})) / name


def run(*command: object, folder: Path | None = None) -> None:
    try:
        code = subprocess.call([str(word) for word in command], cwd=folder)
    except KeyboardInterrupt:
        code = 130
    if code:
        sys.exit(code)


def install(extra: str = "") -> None:
    """Install the checkout with an extra, unless that was done since pyproject.toml last changed."""
    stamp, wanted = ENVIRONMENT / f"installed-{extra}", (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing cryomend and its libraries in {ENVIRONMENT}. This takes a few minutes, once.", flush=True)
    if not shutil.which(str(program("pip"))):
        try:
            venv.create(ENVIRONMENT, symlinks=os.name == "posix", with_pip=True)
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"Cannot create {ENVIRONMENT}: {error}\nOn Debian and Ubuntu: sudo apt install python3-venv")
    options = ["--quiet", "--disable-pip-version-check", "--editable", f".[{extra}]" if extra else "."]
    run(program("python"), "-m", "pip", "install", *options, folder=ROOT)
    stamp.write_bytes(wanted)


def install_system_packages(packages: list[str]) -> None:
    """On Debian and Ubuntu, install what is missing if this is root, and otherwise say how."""
    if not shutil.which("apt-get"):
        return
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n", *packages]
    known = subprocess.run(query, capture_output=True, text=True, check=False).stdout.splitlines()
    missing = [package for package in packages if f"installed {package}" not in known]
    if missing and os.geteuid() == 0:
        print("Installing system libraries:", *missing, flush=True)
        os.environ["DEBIAN_FRONTEND"] = "noninteractive"
        run("apt-get", "update", "-qq")
        run("apt-get", "install", "-qq", "--no-install-recommends", *missing)
    elif missing:
        print("These system packages may be needed: sudo apt install", *missing, file=sys.stderr, flush=True)


def virtual_display() -> list[str]:
    """The prefix that keeps the tests' windows off the user's screen, where there is a way to."""
    if shutil.which("xvfb-run"):
        return ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 2560x1440x24"]
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        sys.exit("The window's tests need a display. Install Xvfb (Debian and Ubuntu: sudo apt install xvfb xauth).")
    return []


if __name__ == "__main__":
    main(sys.argv[1:])
