from dataclasses import replace

import numpy as np
import pytest

import cryomend
from cryomend.maps.simulate import simulate_map
from cryomend.model.model import concatenate, rename_chains


def far_away(model, names, start=60.0):
    return rename_chains(replace(model, xyz=model.xyz + [start, 0, 0]), names)


@pytest.mark.parametrize("depth", ["fit", "quick", "deep"])
def test_every_kind_of_residue_in_empty_space_is_listed_at_every_depth(protein, density, resolution, depth):
    demo = cryomend.read_model(cryomend.demo_files().model)
    haem = demo.keep_residues((demo.residue_name == "HEM") & (demo.chain == "A"))
    haem = replace(haem, xyz=haem.xyz - haem.xyz.mean(0) + protein.xyz.mean(0))
    water = replace(haem.keep_atoms(haem.atom_name == "O1A"), residue_name=np.array(["HOH"]), atom_name=np.array(["O"]))
    piece = far_away(protein.take_residues(np.arange(20)), {protein.chain[0]: "X"})
    model = concatenate([protein, piece, far_away(haem, {"A": "Y"}, -30), far_away(water, {"A": "Z"}, 28)])
    found = cryomend.validate(model, density, resolution, depth=depth)
    assert [(s.first, s.last, s.repair) for s in found.segments] == [
        (52, 71, "delete"),
        (72, 72, "delete"),
        (73, 73, "delete"),
    ]
    assert found.unsupported.tolist() == [False] * 52 + [True] * 22
    assert depth == "fit" or found.probably_wrong[52:].all()


@pytest.mark.parametrize("depth", ["fit", "quick"])
def test_low_correlation_in_density_is_listed_too(protein, density, resolution, depth):
    scrambled = protein.xyz.copy()
    end = protein.residue_of_atom >= 40
    scrambled[end] += protein.xyz.mean(0) - scrambled[end].mean(0)
    found = cryomend.validate(replace(protein, xyz=scrambled), density, resolution, depth=depth)
    listed = {residue for segment in found.segments for residue in range(segment.first, segment.last + 1)}
    low = np.flatnonzero(np.convolve(found.cc, np.ones(7) / 7, "valid") < 0.25) + 3
    assert listed >= set(low.tolist()) and (len(low) or found.cc[40:].mean() > 0.25)


def test_nothing_is_called_right_where_the_map_could_not_show_it(protein, density, resolution):
    assert (
        cryomend.validate(protein, density, resolution, depth="quick").outlook == "No stretch of the model looks wrong."
    )
    coarse = cryomend.validate(protein, simulate_map(protein, 8.0, noise=0.3), 8.0, depth="quick")
    assert "too coarse" in coarse.summary() and "looks wrong" not in coarse.summary() and not coarse.unsupported.any()
    faint = replace(protein, occupancy=np.where(protein.residue_of_atom >= 42, 0.3, 1.0))
    weak = cryomend.validate(protein, simulate_map(faint, resolution, noise=0.2), resolution, depth="quick")
    assert weak.segments or "too weak" in weak.outlook
    assert "No stretch" not in weak.summary()
