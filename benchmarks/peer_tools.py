"""Running Servalcat, Coot and cctbx, each from an environment of its own, on a model and a map."""

import argparse
import json
import os
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from cryomend.maps.mrc import read_map, write_map
from cryomend.model.formats.io import read_model, write_model

SCRIPTS = Path(__file__).parent / "peer_scripts"


def peer_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", metavar="MODEL,MAP,RESOLUTION")
    for peer in ("servalcat", "coot", "cctbx"):
        parser.add_argument(f"--{peer}", type=Path, metavar="PYTHON", help=f"a Python that has {peer}")
    parser.add_argument("--monomers", type=Path, default=os.environ.get("CLIBD_MON"), help="for Servalcat")
    return parser


class Case:
    """Copies in `folder` with the map's first voxel at the origin, since programs differ on where a map lies."""

    def __init__(self, text, folder):
        model_path, map_path, resolution = text.split(",")
        model, density = read_model(model_path), read_map(map_path)
        self.name, self.resolution, self.folder = "/".join(Path(model_path).parts[-2:]), float(resolution), Path(folder)
        self.model_path, self.map_path = self.folder / "model.pdb", self.folder / "map.mrc"
        write_model(replace(model, xyz=model.xyz - density.origin), self.model_path)
        write_map(replace(density, origin=np.zeros(3)), self.map_path)
        self.model, self.density = read_model(self.model_path), read_map(self.map_path)

    def run(self, *command):
        """What a command prints, and the seconds that it takes."""
        began = time.perf_counter()
        done = subprocess.run(list(map(str, command)), cwd=self.folder, capture_output=True, text=True, check=True)
        return done.stdout, time.perf_counter() - began

    def peer_scores(self, python, peer):
        out = self.folder / f"{peer}.json"
        self.run(
            python.absolute(),
            SCRIPTS.absolute() / f"{peer}_scores.py",
            self.model_path,
            self.map_path,
            out,
            self.resolution,
        )
        return json.loads(out.read_text())

    def servalcat(self, python, *arguments):
        return self.run(python.absolute(), "-m", "servalcat", *arguments)

    def servalcat_fsc(self, python):
        files = "--model", self.model_path, "--map", self.map_path, "-d", self.resolution
        return self.servalcat(python, "fsc", *files, "--mask_radius", 3, "--mask_soft_edge", 4)

    def by_residue(self, values):
        return np.array([values.get(self.model.label(residue), np.nan) for residue in range(self.model.residue_count)])
