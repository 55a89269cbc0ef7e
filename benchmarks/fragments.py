"""Milliseconds on one core to fit 25 fragments of 17 residues: fragments.py [MODEL,MAP,RESOLUTION ...]."""

import time

import numpy as np
from examples import first_chain, given_cases

from cryomend.building.protein import moves
from cryomend.building.protein.fragment_fit import fit_fragments
from cryomend.building.protein.fragment_search import pick_fragments
from cryomend.library.fragments import fragment_library

LENGTH = 17


def milliseconds(c):
    """For windows along the chain: to subtract the rest of the model, to pick the fragments, and to fit them."""
    library, generator, rows = fragment_library(), np.random.default_rng(0), []
    for first in (first for low, high in c.stretches for first in range(low, high - LENGTH, 5)):
        last = first + LENGTH - 1
        restypes, classes = c.restype[first : last + 1], moves.ramachandran_classes(c, first, last)
        backbone, times = c.backbone(first, last), [time.perf_counter()]
        omit_map = moves.omit_map_for(c, first, last, np.ones(len(c.xyz)))
        times.append(time.perf_counter())
        picked, traces = pick_fragments(library, omit_map.grid, restypes, classes, backbone[:, 1].copy(), 25, generator)
        times.append(time.perf_counter())
        fit_fragments(library, picked, traces, omit_map, restypes, classes, backbone)
        if len(picked) == 25:
            rows.append(1000 * np.diff([*times, time.perf_counter()]))
    return np.transpose(rows[1:])


def main():
    for case in given_cases():
        for step, times in zip(("omit", "pick", "fit"), milliseconds(first_chain(*case)), strict=True):
            print(f"{step:6} median {np.median(times):5.1f} ms, longest {times.max():5.1f} ms, in {len(times)} windows")


if __name__ == "__main__":
    main()
