from dataclasses import replace

import numpy as np
import pytest

from conformations import conformation_of
from cryomend.energy.minimiser.minimise import Weights
from cryomend.engine.weights import POLISH, SEARCH
from cryomend.model.geometry import bond_angles, dihedrals

NOTHING = Weights(*[0.0] * 9)
TERMS = {name: NOTHING._replace(**{name: 1.0}) for name in Weights._fields[:-1]}
TERMS["flatness"] = NOTHING._replace(ramachandran=1.0, flatness=2.0)
TERMS |= {"hydrogens": NOTHING._replace(sterics=1.0, hydrogens=1), "tethers": NOTHING}


@pytest.fixture(scope="module")
def dimer(protein, density):
    """The protein pressed against its own copy by a twofold axis."""
    edge = protein.xyz[protein.xyz[:, 0].argmax()] - (2.0, 0, 0)
    twofold = np.diag([-1.0, -1, 1, 1])
    twofold[:2, 3] = 2 * edge[:2]
    return np.stack([np.eye(4), twofold])


def shaken(c, spread=0.15):
    own = c.tile.own_atoms
    c.adopt(c.xyz[own] + np.random.default_rng(0).normal(0, spread, (own.sum(), 3)), own)
    c.minimise(c.own, NOTHING, 0)
    c.place_hydrogens()
    return c


@pytest.mark.parametrize("term", TERMS)
@pytest.mark.parametrize("symmetric", [False, True])
def test_each_gradient_agrees_with_finite_differences(protein, density, dimer, term, symmetric):
    tether = np.full(protein.residue_count, 3.0 * (term == "tethers"))
    c = shaken(conformation_of(protein, density, operators=dimer if symmetric else None, tether=tether))
    assert c.minimise(c.own, TERMS[term], 0) != 0
    gradient, start, slopes = c._scratch.gradient[: len(c.xyz)].copy(), c.xyz.copy(), []
    step = 2e-3 if term == "density" else 1e-6  # the map is in single precision
    for seed in range(5):
        direction = np.random.default_rng(seed).normal(size=start.shape) * c.tile.own_atoms[:, None]
        ends = []
        for sign in (1, -1):
            c.adopt(start + sign * step * direction)
            ends.append(c.minimise(c.own, TERMS[term], 0))
        slopes.append(((ends[0] - ends[1]) / (2 * step), np.vdot(gradient, direction)))
    numerical, analytical = np.transpose(slopes)
    assert np.abs(numerical - analytical).max() < (0.02 if term == "density" else 1e-4) * np.abs(analytical).max()


@pytest.mark.parametrize("weights", [SEARCH, POLISH])
@pytest.mark.parametrize("symmetric", [False, True])
def test_a_local_energy_changes_as_the_whole_does(protein, density, dimer, weights, symmetric):
    c = shaken(conformation_of(protein, density, operators=dimer if symmetric else None), 0.05)
    residue = protein.residue_of_atom[protein.xyz[:, 0].argmax()]
    moving, start = c.stretch(residue - 2, residue + 2), c.xyz.copy()
    whole, local = c.minimise(c.own, weights, 0), c.minimise(moving, weights, 0)
    fall = local - c.minimise(moving, weights, 40)
    assert fall > 1
    assert whole - c.minimise(c.own, weights, 0) == pytest.approx(fall, abs=0.02 * fall + 0.3)
    fixed = c.tile.own_atoms & ~moving[c.model.residue_of_atom]
    assert np.array_equal(c.xyz[fixed], start[fixed])


def test_covalent_terms_are_the_restraints_squared_deviations(protein, density):
    c = shaken(conformation_of(protein, density), 0.01)
    topology = c.molecule.topology
    lengths = np.linalg.norm(np.subtract(*c.xyz[topology.bonds.T]), axis=1)
    turns = (dihedrals(*c.xyz[topology.torsions.T]) - topology.torsion_targets[:, 0]) * topology.torsion_targets[:, 2]
    deviations = {
        "lengths": (lengths - topology.bond_targets[:, 0]) / topology.bond_targets[:, 1],
        "angles": (bond_angles(*c.xyz[topology.angles.T]) - topology.angle_targets[:, 0])
        / topology.angle_targets[:, 1],
        "torsions": np.angle(np.exp(1j * turns)) / topology.torsion_targets[:, 1:].prod(1),
    }
    for term, deviation in deviations.items():
        assert c.minimise(c.own, TERMS[term], 0) == pytest.approx(0.5 * deviation @ deviation, rel=0.03)


def test_minimising_undoes_a_shake(protein, density):
    c = shaken(conformation_of(protein, density), 0.5)
    c.minimise(c.own, SEARCH, 300)
    assert np.median(np.linalg.norm(c.xyz - c.model.xyz, axis=1)) < 0.25


def test_the_map_s_scale_changes_nothing(protein, density):
    plain, scaled = (
        shaken(conformation_of(protein, values)) for values in (density, replace(density, values=density.values * 250))
    )
    for c in (plain, scaled):
        c.minimise(c.own, TERMS["density"], 0)
    assert np.allclose(plain._scratch.gradient, scaled._scratch.gradient, atol=0.02)


def test_packing_finds_the_rotamers_in_a_good_map(protein, density):
    c = conformation_of(protein, density)
    c.adopt(np.zeros(3), c.slot > 4)
    c.pack(np.flatnonzero(c.own), SEARCH, c.own)
    c.pack(np.flatnonzero(c.own), SEARCH)
    first = c.start[:-1][np.diff(c.start) > 5]
    turn = np.subtract(*(dihedrals(*xyz[first + np.array([[0], [1], [4], [5]])]) for xyz in (c.xyz, c.model.xyz)))
    assert np.mean(np.cos(turn) > np.cos(np.radians(40))) > 0.85
