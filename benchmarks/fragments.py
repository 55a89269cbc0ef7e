"""Milliseconds on one core to fit 25 fragments of 17 residues, at windows along the bundled example."""

import time

import numpy as np

from cryomend.library.demo import demo_files
from cryomend.library.fragments import fragment_library
from cryomend.maps.mrc import read_map
from cryomend.model.io import read_model
from cryomend.refinement import moves
from cryomend.refinement.conformation import Conformation
from cryomend.refinement.fragment_fit import fit_fragments
from cryomend.refinement.fragment_search import pick_fragments
from cryomend.refinement.molecule import prepare
from cryomend.refinement.settings import Settings
from cryomend.refinement.tiles import Cutter

LENGTH = 17


def main():
    demo, settings, library = demo_files(), Settings(), fragment_library()
    molecule = prepare(read_model(demo.model), settings)[1]
    cutter = Cutter(molecule, settings.operators, read_map(demo.map), demo.resolution)
    c, generator, rows = Conformation(cutter.cut(np.flatnonzero(molecule.movable))), np.random.default_rng(0), []
    for first in (first for low, high in c.stretches for first in range(low, high - LENGTH, 5)):
        last = first + LENGTH - 1
        kinds, classes = c.kind[first : last + 1], moves.ramachandran_classes(c, first, last)
        backbone, times = moves.backbone_of(c, first, last), [time.perf_counter()]
        clearing = moves.clearing_for(c, first, last, np.ones(len(c.xyz)))
        times.append(time.perf_counter())
        picked, traces = pick_fragments(library, clearing.grid, kinds, classes, backbone[:, 1].copy(), 25, generator)
        times.append(time.perf_counter())
        fit_fragments(library, picked, traces, clearing, kinds, classes, backbone)
        if len(picked) == 25:
            rows.append(1000 * np.diff([*times, time.perf_counter()]))
    steps = ("subtract the rest of the model", "pick 25 from the library", "fit them")
    for step, times in zip(steps, np.transpose(rows[1:]), strict=True):
        print(f"{step:32} median {np.median(times):5.1f} ms, longest {times.max():5.1f} ms, in {len(times)} windows")


if __name__ == "__main__":
    main()
