from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from cryomend.maps.correlation import cc_mask
from cryomend.maps.sharpening import difference_map, sharpened_map
from cryomend.maps.simulate import simulate_map
from cryomend.maps.target import Target


def test_sharpening_undoes_blur_whatever_its_size(protein, resolution):
    sharp = replace(protein, b=np.full(protein.atom_count, 20.0))
    blurred, oversharp = (simulate_map(sharp, resolution, noise=0.5, sharpen=b) for b in (-150, 120))
    assert max(cc_mask(sharp, blurred, resolution), cc_mask(sharp, oversharp, resolution)) < 0.85
    for density in (blurred, oversharp):
        assert cc_mask(sharp, sharpened_map(sharp, Target(density, resolution)), resolution) > 0.92


def test_difference_map_peaks_on_missing_atoms_and_dips_on_false_ones(protein, density, resolution):
    large = np.argmax(np.diff(protein.residue_start))
    ring = (protein.residue_of_atom == large) & ~np.isin(protein.atom_name, ("N", "CA", "C", "O", "CB"))
    xyz = protein.xyz.copy()
    xyz[ring] += protein.xyz.max(0) - xyz[ring].mean(0)
    difference = difference_map(replace(protein, xyz=xyz), Target(density, resolution))
    for sign, atoms in ((1, protein.xyz[ring]), (-1, xyz[ring])):
        peak = np.unravel_index(np.argmax(sign * difference.values), difference.values.shape)
        assert KDTree(atoms).query(difference.origin + peak * difference.voxel)[0] < 1.5
        assert sign * difference.values[peak] > 4
