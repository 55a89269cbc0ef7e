import numba
import numpy as np
import pytest

from conformations import conformation_of
from cryomend.energy.minimiser import stiffness
from cryomend.engine.weights import POLISH, SEARCH
from cryomend.model.geometry import bond_angles, dihedrals

SOFTEST, SIDEWAYS = 3.0, 7.0
MEASURES = {
    2: lambda a, b: np.linalg.norm(a - b, axis=1),
    3: lambda a, b, c: np.cos(bond_angles(a, b, c)),
    4: dihedrals,
}


@numba.njit
def divide(matrix, moving, anchors, terms, xyz, flat):
    stiffness.choose_atoms(matrix, moving)
    for atoms, _, rows in terms:
        stiffness.make_room(matrix, atoms, rows)
    stiffness.clear(matrix, moving, anchors, SOFTEST)
    for atoms, constants, rows in terms:
        stiffness.add_restraints(matrix, atoms, constants, rows, 1.0, xyz)
    stiffness.add_sideways(matrix, terms[0][0], terms[0][2], SIDEWAYS)
    stiffness.factorise(matrix, len(moving))
    stiffness.solve(matrix, len(moving), flat)


def dense_term(xyz, atoms, constant):
    """One restraint's Gauss-Newton matrix over its own atoms, from finite differences."""
    nudges = 1e-6 * np.eye(3 * len(atoms)).reshape(-1, len(atoms), 3)
    up, down = (MEASURES[len(atoms)](*(xyz[atoms] + sign * nudges).swapaxes(0, 1)) for sign in (1, -1))
    slope = np.angle(np.exp(1j * (up - down))) / 2e-6
    return constant * np.outer(slope, slope)


def test_solving_agrees_with_a_dense_matrix_from_finite_differences(protein, density):
    c, random = conformation_of(protein, density), np.random.default_rng(0)
    moving = np.flatnonzero((c.stretch(3, 14) | c.stretch(17, 22))[c.model.residue_of_atom]).astype(np.uint32)
    far_bond = moving[[[4, -1]]]
    groups = np.concatenate([c._system.lengths.atoms, far_bond]), c._system.angles.atoms, c._system.torsions.atoms
    terms = tuple(
        (atoms, random.uniform(10, 500, len(atoms)), np.flatnonzero(np.isin(atoms, moving).any(1))) for atoms in groups
    )
    anchors = random.uniform(0, 5, (len(c.xyz), 5))
    dense = np.diag(np.repeat(SOFTEST + anchors[:, 3], 3))
    for atoms, constants, rows in terms:
        for row in rows:
            block, index = dense_term(c.xyz, atoms[row], constants[row]), (3 * atoms[row, :, None] + [0, 1, 2]).ravel()
            if atoms.shape[1] == 2:
                block += SIDEWAYS * np.kron([[1, -1], [-1, 1]], np.eye(3))
            if np.array_equal(atoms[row], far_bond[0]):
                block *= np.kron(np.eye(2), np.ones((3, 3)))
            dense[np.ix_(index, index)] += block
    index, flat = (3 * moving[:, None] + [0, 1, 2]).ravel(), random.normal(size=3 * len(moving))
    expected = np.linalg.solve(dense[np.ix_(index, index)], flat)
    divide(stiffness.new_stiffness(len(c.xyz)), moving, anchors, terms, c.xyz, flat)
    assert flat == pytest.approx(expected, abs=1e-6)


def test_a_few_steps_carry_a_stiffly_bonded_chain_back_into_its_density(protein, density):
    c = conformation_of(protein, density)
    c.minimise(c.own, SEARCH, 200)
    right = c.xyz.copy()
    c.adopt(right + np.sin(right[:, [1, 2, 0]] / 6) * 0.7)
    c.minimise(c.own, SEARCH, 12)
    assert np.median(np.linalg.norm(c.xyz - right, axis=1)) < 0.1


@pytest.mark.parametrize("weights", [SEARCH, POLISH])
@pytest.mark.parametrize("direction", [(0, 0, 0), (1.4, 0, 0), (0.7, 0.9, 0.8)])
def test_atoms_on_one_point_or_line_regain_their_bonds(protein, density, weights, direction):
    c = conformation_of(protein, density)
    atoms = slice(c.start[20], c.start[22])
    c.adopt(c.xyz[atoms][0] + np.outer(np.arange(len(c.xyz[atoms])), direction), atoms)
    c.adopt(c.xyz + np.random.default_rng(0).normal(0, 1e-5, c.xyz.shape))
    c.place_hydrogens()
    c.minimise(c.own, weights, 100)
    bonds = np.linalg.norm(np.subtract(*c.xyz[c.molecule.topology.bonds.T]), axis=1)
    assert bonds.min() > 1 and bonds.max() < 2.1
