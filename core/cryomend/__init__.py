"""Refine protein models into cryo-EM maps.

result = cryomend.refine("model.pdb", "map.mrc", resolution=4.1)
print(result.summary())
result.save("refined.cif")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from cryomend.errors import Cancelled as Cancelled
    from cryomend.errors import CryomendError as CryomendError
    from cryomend.errors import InputError as InputError
    from cryomend.errors import PlacementError as PlacementError
    from cryomend.jobs.batch import batch as batch
    from cryomend.jobs.build import build as build
    from cryomend.jobs.complete import complete as complete
    from cryomend.jobs.demo import demo as demo
    from cryomend.jobs.dock import dock as dock
    from cryomend.jobs.fit_b import fit_b as fit_b
    from cryomend.jobs.refine import refine as refine
    from cryomend.jobs.register import register as register
    from cryomend.jobs.result import Result as Result
    from cryomend.jobs.validate import validate as validate
    from cryomend.library.demo import demo_files as demo_files
    from cryomend.maps.density_map import DensityMap as DensityMap
    from cryomend.maps.mrc import read_map as read_map
    from cryomend.maps.mrc import write_map as write_map
    from cryomend.model.formats.io import read_model as read_model
    from cryomend.model.formats.io import write_model as write_model
    from cryomend.model.model import Model as Model
    from cryomend.progress import Progress as Progress

_JOBS = ("batch", "build", "complete", "demo", "dock", "fit_b", "refine", "register", "validate")
# Each name is imported on first use, so that the command line starts without numpy or numba.
_HOMES = {
    **dict.fromkeys(["Cancelled", "CryomendError", "InputError", "PlacementError"], "errors"),
    **{job: f"jobs.{job}" for job in _JOBS},
    **dict.fromkeys(["read_map", "write_map"], "maps.mrc"),
    **dict.fromkeys(["read_model", "write_model"], "model.formats.io"),
    "DensityMap": "maps.density_map",
    "Model": "model.model",
    "Progress": "progress",
    "Result": "jobs.result",
    "demo_files": "library.demo",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cryomend' has no attribute '{name}'")
    return getattr(import_module(f"cryomend.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
