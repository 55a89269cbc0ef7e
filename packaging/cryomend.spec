# A folder that holds cryomend and its own Python. Build it with `python3 packaging/run.py bundle`.
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

from cryomend import __version__

here = Path(SPECPATH)
root = here.parent
ours = ["cryomend", "cryomend_app", "cryomend_resources"]
scipy_parts = ["fft", "ndimage", "optimize", "sparse.csgraph", "sparse.linalg", "spatial", "special"]

analysis = Analysis(
    [str(root / "app" / "cryomend_app" / "launch.py")],
    pathex=[str(root / folder) for folder in ("core", "app", "resources")],
    # Jobs are imported by name, scipy's parts on first use, and pyvista reaches VTK's modules through a table.
    hiddenimports=[module for package in [*ours, "pyvista"] for module in collect_submodules(package)]
    + [f"scipy.{part}" for part in scipy_parts]
    + collect_submodules("vtkmodules", lambda name: name.count(".") == 1 and ".vtk" in name),
    datas=[(str(root / "LICENSE"), "."), *copy_metadata("pyvistaqt"), *copy_metadata("pyvista")]
    + [entry for package in ours for entry in collect_data_files(package)],
    excludes=["IPython", "biotite", "hypothesis", "mypy", "pytest", "tkinter"],
    # The compile cache is keyed by each kernel's source, which must therefore be on disk.
    module_collection_mode={"cryomend": "py"},
)
icon = {"win32": "cryomend.ico", "darwin": "cryomend.icns"}.get(sys.platform)
icon = icon and str(here / "icons" / icon)
program = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name="cryomend", icon=icon)
folder = COLLECT(program, analysis.binaries, analysis.datas, name="cryomend")

if sys.platform == "darwin":
    kinds = {"Project": ["cryomend"], "Model": ["pdb", "ent", "cif", "mmcif"], "Map": ["mrc", "map", "ccp4"]}
    BUNDLE(
        folder,
        name="cryomend.app",
        icon=icon,
        version=__version__,
        info_plist={
            "LSBackgroundOnly": False,
            "NSHighResolutionCapable": True,
            "CFBundleDocumentTypes": [
                {"CFBundleTypeName": kind, "CFBundleTypeExtensions": extensions, "CFBundleTypeRole": "Editor"}
                for kind, extensions in kinds.items()
            ],
        },
    )
