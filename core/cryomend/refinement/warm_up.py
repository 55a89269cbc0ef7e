"""Getting the search ready on a core that would idle while a job places and settles its model."""

import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import product

import numpy as np

from cryomend.building.protein import fragment_fit, moves
from cryomend.building.protein.growth_steps import BACKWARD, FORWARD, VARIANTS, growth_steps, side_chain_shapes
from cryomend.building.survey import Survey
from cryomend.compiled import awaits_caching
from cryomend.energy.terms.rotamers import torsion_library
from cryomend.engine.conformation import Conformation
from cryomend.engine.molecule import prepare
from cryomend.engine.settings import Settings
from cryomend.engine.tiles import Cutter
from cryomend.engine.weights import SEARCH
from cryomend.executor.cores import allowed_cores
from cryomend.library.demo import demo_files
from cryomend.library.fragments import fragment_library
from cryomend.maps.mrc import read_map
from cryomend.maps.target import Target
from cryomend.model.formats.io import read_model


@contextmanager
def warming_up(settings: Settings) -> Iterator[None]:
    """Load the search's tables on another thread or, on a first run, compile its kernels in another process."""
    if allowed_cores() == 1:
        yield
    elif awaits_caching(fragment_fit.__name__):
        # multiprocessing would run a user's script again in the new process.
        silent = subprocess.DEVNULL
        with subprocess.Popen([sys.executable, "-P", "-m", __name__], stdout=silent, stderr=silent) as compiler:
            try:
                yield
            finally:
                compiler.terminate()
    else:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(_load_tables, settings.excluded_entries)
            yield


def _load_tables(excluded_entries: frozenset[str]) -> None:
    torsion_library()
    fragment_library(excluded_entries)
    side_chain_shapes()
    for direction, variant in product((FORWARD, BACKWARD), range(VARIANTS)):
        growth_steps(direction, variant)


def compile_search() -> None:
    """Run each kernel that a refinement needs after its first minimisation, in the order that it needs them."""
    demo, settings, generator = demo_files(), Settings(), np.random.default_rng(0)
    molecule = prepare(read_model(demo.model), settings)[1]
    c = Conformation(Cutter(molecule, Target(read_map(demo.map), demo.resolution)).cut(np.arange(20)))
    c.pack(np.flatnonzero(c.own), SEARCH)
    omit_map = moves.omit_map_for(c, 5, 13, Survey(c).presence)
    moves.grown_backbones(c, 5, 13, omit_map, 1, generator)
    moves.fragment_backbones(c, 5, 13, omit_map, fragment_library(), generator)


if __name__ == "__main__":
    compile_search()
