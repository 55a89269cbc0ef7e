"""The inputs that the engine's benchmarks share, and how they time a function."""

import sys
import timeit

import numpy as np

from cryomend.engine.conformation import Conformation
from cryomend.engine.molecule import prepare
from cryomend.engine.settings import Settings
from cryomend.engine.tiles import Cutter
from cryomend.library.demo import demo_files
from cryomend.maps.mrc import read_map
from cryomend.maps.target import Target
from cryomend.model.formats.io import read_model


def given_cases():
    """(model, map, resolution) for each MODEL,MAP,RESOLUTION on the command line, or the bundled example."""
    demo = demo_files()
    return [case.split(",") for case in sys.argv[1:]] or [(str(demo.model), str(demo.map), str(demo.resolution))]


def first_chain(model, density, resolution):
    molecule = prepare(read_model(model), Settings())[1]
    chain = np.flatnonzero(molecule.model.chain == molecule.model.chain[0])
    return Conformation(Cutter(molecule, Target(read_map(density), float(resolution))).cut(chain))


def best(function, repeats=3):
    """The least seconds of a few calls, after one that fills the caches."""
    function()
    return min(timeit.repeat(function, number=1, repeat=repeats))
