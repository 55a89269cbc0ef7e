"""Compiling the search's kernels in a second process, while a first run compiles those that it needs sooner."""

import multiprocessing
import os
import signal

import numpy as np

from cryomend.compiled import awaits_caching
from cryomend.library.demo import demo_files
from cryomend.library.fragments import fragment_library
from cryomend.maps.mrc import read_map
from cryomend.model.io import read_model
from cryomend.refinement import fragment_fit, moves
from cryomend.refinement.conformation import Conformation
from cryomend.refinement.molecule import prepare
from cryomend.refinement.settings import Settings
from cryomend.refinement.survey import Survey
from cryomend.refinement.tiles import Cutter


def compile_ahead() -> None:
    """Only for programs that may start processes, as the command line may and a user's script may not."""
    if (os.cpu_count() or 1) > 1 and awaits_caching(fragment_fit.__name__):
        multiprocessing.get_context("spawn").Process(target=_compile_undisturbed, daemon=True).start()


def _compile_undisturbed() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process reports an interruption, and then ends this one
    compile_search()


def compile_search() -> None:
    demo, settings, generator = demo_files(), Settings(), np.random.default_rng(0)
    molecule = prepare(read_model(demo.model), settings)[1]
    c = Conformation(Cutter(molecule, settings.operators, read_map(demo.map), demo.resolution).cut(np.arange(20)))
    clearing = moves.clearing_for(c, 5, 13, Survey(c).presence)
    moves.grown_backbones(c, 5, 13, clearing, 1, generator)
    moves.fragment_backbones(c, 5, 13, clearing, fragment_library(), generator)
