"""Checks of an installation, each with its remedy."""

import platform
import tempfile
import zipfile
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from cryomend import __version__

_LIBRARIES = ("numpy", "scipy", "numba", "gemmi", "mrcfile")
TABLES = (
    "fragments.npz",
    "monomers.zip",
    "ramachandran.npz",
    "residue_network.npz",
    "ramachandran_contours.npz",
    "rotamers.npz",
    "side_chains.npz",
    "substitution.npz",
    "rama_z.npz",
    "triage.npz",
)
_REINSTALL = "Install cryomend again, in a new environment."


class Finding(NamedTuple):
    subject: str
    healthy: bool
    detail: str


def examine(find_window_problem: Callable[[], str | None] | None) -> list[Finding]:
    system = f"{__version__} on Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    findings = [Finding("cryomend", True, system), _libraries()]
    if findings[-1].healthy:
        findings += [_data(), _cache()]
    if find_window_problem:
        problem = find_window_problem()
        findings.append(Finding("Window", not problem, problem or "Qt's platform plug-in and OpenGL 3.2 work"))
    return findings


def _libraries() -> Finding:
    try:
        return Finding("Libraries", True, ", ".join(f"{name} {import_module(name).__version__}" for name in _LIBRARIES))
    except (ImportError, OSError) as error:
        return Finding("Libraries", False, f"{error}. {_REINSTALL}")


def _data() -> Finding:
    from cryomend.errors import InputError
    from cryomend.library.demo import demo_files
    from cryomend.library.tables import resource_path
    from cryomend.maps.mrc import read_map
    from cryomend.model.formats.io import read_model

    for path in map(resource_path, TABLES):
        try:
            with zipfile.ZipFile(path) as archive:
                if archive.testzip():
                    raise zipfile.BadZipFile("a checksum is wrong")
        except Exception as error:  # each decompressor has its own
            return Finding("Data", False, f"{path} is missing or damaged ({error}). {_REINSTALL}")
    try:
        read_model(demo_files().model), read_map(demo_files().map)
    except InputError as error:
        return Finding("Data", False, f"{error} {_REINSTALL}")
    return Finding("Data", True, f"{len(TABLES)} tables and the demo are whole")


def _cache() -> Finding:
    from cryomend.compiled import cache_folder, discard_damaged

    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        remedy = "so every run compiles anew. Set CRYOMEND_CACHE to a folder that you can write to."
        return Finding("Compile cache", False, f"{folder} cannot be written ({error.strerror}), {remedy}")
    if damaged := discard_damaged(folder):
        remedy = "Delete that folder." if any(path.exists() for path in damaged) else "They have been deleted."
        detail = f"{len(damaged)} of the files in {folder} were damaged, so jobs will compile them again. {remedy}"
        return Finding("Compile cache", False, detail)
    state = "in use" if any(folder.rglob("*.nbi")) else "empty, so the first job compiles"
    return Finding("Compile cache", True, f"{folder} is {state}")
