"""Fitting a fragment alone in an omit map: as a rigid body, then its rotamers, then its torsions.

The chain is built outwards from its middle residue. Its variables are that residue's shift, three turns about it, and
each residue's φ and ψ, all scaled so that a unit of any moves the atoms about as far.
"""

import math
from typing import NamedTuple

import numpy as np

from cryomend.building.protein.beam import SIDE_SCATTERING, best_side_chain, usual_depths
from cryomend.building.protein.growth_steps import CARBONYL_LENGTH, SideChains, side_chain_shapes
from cryomend.compiled import inline, kernel, routine
from cryomend.energy.minimiser.lbfgs import Descent, advance, new_descent, restart
from cryomend.energy.omit_map import OmitMap, join_crowd, new_crowd
from cryomend.energy.spline import Grid, read_cubic
from cryomend.energy.terms.ramachandran import read_ramachandran
from cryomend.energy.terms.rotamers import torsion_library
from cryomend.energy.vectors import (
    Vector,
    at,
    blend,
    cross,
    dot,
    frame_at,
    minus,
    placed,
    push,
    put,
    scaled,
    unit,
    within,
)
from cryomend.library.fragments import BOND_LENGTHS, FragmentLibrary
from cryomend.model.geometry import place_atom

# The variables of the shift and the turns.
_POSE = 6
_RIGID_STEPS, _TORSION_STEPS = 6, (14, 30)
# In kT/Å² and kT/rad². The fragment's own torsions stand in for the hydrogen bonds and sterics that it had.
_END_STIFFNESS, _TORSION_MEMORY = 4.0, 4.0


class Window(NamedTuple):
    """What a fragment is fitted to."""

    omit_map: OmitMap
    restypes: np.ndarray
    classes: np.ndarray
    backbone: np.ndarray
    """(3 × residues, 3): N, Cα and C as they are now. The two residues at either end tether the fragment."""
    ramachandran: np.ndarray
    shapes: SideChains
    depths: np.ndarray


class Piece(NamedTuple):
    """One fragment as it is fitted."""

    torsions: np.ndarray
    angles: np.ndarray
    seed: np.ndarray
    """N, Cα and C of the middle residue before any shift or turn."""
    rotamer: np.ndarray
    scale: np.ndarray
    chain: np.ndarray
    oxygens: np.ndarray
    crowd: np.ndarray
    forces: np.ndarray
    """(2, 3 × residues, 3): gradient and torque of the atoms that ride on each atom of the chain."""


def fit_fragments(
    library: FragmentLibrary,
    rows: np.ndarray,
    traces: np.ndarray,
    omit_map: OmitMap,
    restypes: np.ndarray,
    classes: np.ndarray,
    backbone: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Backbones (n, residues, 4, 3) and energies, best first. Those that start badly get fewer steps."""
    length = len(restypes)
    window = new_window(omit_map, restypes, classes, backbone)
    stored = rows[:, None] + np.arange(length)
    fitted, energies = np.empty((len(rows), length, 4, 3)), np.empty(len(rows))
    torsions, angles = library.torsions[stored].astype(float), library.angles[stored].astype(float)
    _fit_each(window, torsions, angles, traces, new_piece(length), new_descent(_POSE + 2 * length), fitted, energies)
    order = np.argsort(energies, kind="stable")
    return fitted[order], energies[order]


def new_window(omit_map: OmitMap, restypes: np.ndarray, classes: np.ndarray, backbone: np.ndarray) -> Window:
    chain, depths = backbone[:, :3].reshape(-1, 3), usual_depths(omit_map, restypes)
    return Window(omit_map, restypes, classes, chain, torsion_library().ramachandran, side_chain_shapes(), depths)


def new_piece(length: int) -> Piece:
    lever = np.minimum(np.arange(length) + 1, length - np.arange(length)).repeat(2)
    # A residue has about 7 atoms, and n residues reach about 2.2 n Å from a bond.
    inertia = 7 * np.concatenate([np.full(3, length), np.full(3, length**3 / 4), lever**3 * 1.0 + 1])
    return Piece(
        np.empty((length, 3)),
        np.empty((length, 3)),
        np.empty((3, 3)),
        np.full(length, -1),
        inertia**-0.5,
        np.empty((3 * length, 3)),
        np.empty((length, 3)),
        new_crowd(),
        np.empty((2, 3 * length, 3)),
    )


@inline
def _turn(v: Vector, axis: Vector, angle: float) -> Vector:
    cosine = math.cos(angle)
    return blend(blend(v, cosine, cross(axis, v), math.sin(angle)), 1.0, axis, dot(axis, v) * (1 - cosine))


@inline
def _torsion(piece: Piece, point: np.ndarray, bond: int) -> float:
    """About the bond from atom `bond` of the chain to the next."""
    residue, which = bond // 3, bond % 3
    variable = _POSE + 2 * residue + which
    return piece.torsions[residue, which] + (point[variable] * piece.scale[variable] if which < 2 else 0.0)


@routine
def build_chain(piece: Piece, point: np.ndarray) -> tuple[Vector, Vector, Vector]:
    """Place the chain's atoms, and return the axes of the three turns."""
    chain, scale, middle = piece.chain, piece.scale, 3 * (len(piece.torsions) // 2)
    x, y, z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
    about_x, about_y, about_z = point[3] * scale[3], point[4] * scale[4], point[5] * scale[5]
    centre = blend(at(piece.seed, 1), 1.0, (point[0], point[1], point[2]), scale[0])
    for atom in range(3):
        arm = minus(at(piece.seed, atom), at(piece.seed, 1))
        put(chain, middle + atom, blend(centre, 1.0, _turn(_turn(_turn(arm, x, about_x), y, about_y), z, about_z), 1.0))
    for atom in range(middle + 3, len(chain)):
        angle = piece.angles[(atom - 2) // 3, (atom - 2) % 3]
        length, torsion = BOND_LENGTHS[(atom - 1) % 3], _torsion(piece, point, atom - 2)
        place_atom(chain, atom - 3, atom - 2, atom - 1, atom, length, angle, torsion)
    for atom in range(middle - 1, -1, -1):
        angle, torsion = piece.angles[atom // 3, atom % 3], _torsion(piece, point, atom + 1)
        place_atom(chain, atom + 3, atom + 2, atom + 1, atom, BOND_LENGTHS[atom % 3], angle, torsion)
    return _turn(_turn(x, y, about_y), z, about_z), _turn(y, z, about_z), z


@routine
def _read_atom(omit_map: Grid, point: Vector, weight: float, carrier: int, forces: np.ndarray) -> float:
    value, slope = read_cubic(omit_map, point)
    push(forces[0], carrier, slope, weight)
    push(forces[1], carrier, cross(point, slope), weight)
    return weight * value


@routine
def fragment_energy(window: Window, piece: Piece, point: np.ndarray, gradient: np.ndarray) -> float:
    axes = build_chain(piece, point)
    chain, forces, shapes, omit_map = piece.chain, piece.forces, window.shapes, window.omit_map.grid
    length, total = len(window.restypes), 0.0
    for atom in range(len(chain)):
        away = minus(at(chain, atom), at(window.backbone, atom))
        stiffness = _END_STIFFNESS if atom < 6 or atom >= len(chain) - 6 else 0.0
        total += 0.5 * stiffness * dot(away, away)
        put(forces[0], atom, scaled(away, stiffness))
        put(forces[1], atom, cross(at(chain, atom), at(forces[0], atom)))
        total += _read_atom(omit_map, at(chain, atom), 1.0, atom, forces)
    for residue in range(length):
        n, alpha, c = at(chain, 3 * residue), at(chain, 3 * residue + 1), at(chain, 3 * residue + 2)
        restype, rotamer, frame = window.restypes[residue], piece.rotamer[residue], frame_at(alpha, n, c)
        if residue < length - 1:
            outward = unit(blend(unit(minus(c, alpha)), 1.0, unit(minus(c, at(chain, 3 * residue + 3))), 1.0))
            put(piece.oxygens, residue, blend(c, 1.0, outward, CARBONYL_LENGTH))
            total += _read_atom(omit_map, at(piece.oxygens, residue), 1.0, 3 * residue + 2, forces)
        if shapes.atom_count[restype] >= 0:
            total += _read_atom(omit_map, placed(frame, at(shapes.beta, restype)), 1.0, 3 * residue + 1, forces)
        for atom in range(shapes.atom_count[restype] if rotamer >= 0 else 0):
            position = placed(frame, at(shapes.atoms[rotamer], atom))
            total += _read_atom(omit_map, position, SIDE_SCATTERING, 3 * residue + 1, forces)
        phi, psi = _torsion(piece, point, 3 * residue), _torsion(piece, point, 3 * residue + 1)
        value, by_phi, by_psi = read_ramachandran(window.ramachandran, window.classes[residue], phi, psi)
        phi, psi = phi - piece.torsions[residue, 0], psi - piece.torsions[residue, 1]
        total += value + 0.5 * _TORSION_MEMORY * (phi * phi + psi * psi)
        gradient[_POSE + 2 * residue] = by_phi + _TORSION_MEMORY * phi
        gradient[_POSE + 2 * residue + 1] = by_psi + _TORSION_MEMORY * psi
    # Summed from the chain's start, the forces give what lies before any bond; the rest lies after it.
    for atom in range(1, len(chain)):
        push(forces[0], atom, at(forces[0], atom - 1), 1.0)
        push(forces[1], atom, at(forces[1], atom - 1), 1.0)
    force, torque, middle = at(forces[0], len(chain) - 1), at(forces[1], len(chain) - 1), 3 * (length // 2)
    for variable in range(2 * length):
        bond = 3 * (variable // 2) + variable % 2
        after = 1.0 if bond > middle else 0.0
        pull, twist = blend(force, after, at(forces[0], bond), -1.0), blend(torque, after, at(forces[1], bond), -1.0)
        axis = unit(minus(at(chain, bond + 1), at(chain, bond)))
        gradient[_POSE + variable] += dot(axis, minus(twist, cross(at(chain, bond), pull)))
    for axis_number in range(3):
        gradient[axis_number] = force[axis_number]
        gradient[3 + axis_number] = dot(axes[axis_number], minus(torque, cross(at(chain, middle + 1), force)))
    for variable in range(len(piece.scale)):
        gradient[variable] *= piece.scale[variable]
    return total


@routine
def _descend(window: Window, piece: Piece, descent: Descent, size: int, steps: int) -> float:
    """Minimise over the first `size` variables, and leave the chain at the best."""
    restart(descent, size, 0.1)
    for _ in range(steps):
        if advance(descent, fragment_energy(window, piece, descent.point, descent.gradient), 3.0) < 0.02:
            break
    for variable in range(size):
        descent.point[variable] = descent.best[variable]
    return fragment_energy(window, piece, descent.point, descent.gradient)


@kernel
def _fit_each(
    window: Window,
    torsions: np.ndarray,
    angles: np.ndarray,
    traces: np.ndarray,
    piece: Piece,
    descent: Descent,
    fitted: np.ndarray,
    energies: np.ndarray,
) -> None:
    length, chain, seed = len(window.restypes), piece.chain, piece.seed
    middle, best_early = length // 2, math.inf
    for fragment in range(len(energies)):
        for residue in range(length):
            put(piece.torsions, residue, at(torsions[fragment], residue))
            put(piece.angles, residue, at(angles[fragment], residue))
            piece.rotamer[residue] = -1
        for variable in range(len(piece.scale)):
            descent.point[variable] = 0.0
        angle = piece.angles[middle, 0]
        put(seed, 0, (-BOND_LENGTHS[0], 0.0, 0.0))
        put(seed, 1, (0.0, 0.0, 0.0))
        put(seed, 2, (-BOND_LENGTHS[1] * math.cos(angle), BOND_LENGTHS[1] * math.sin(angle), 0.0))
        build_chain(piece, descent.point)
        trace = traces[fragment]
        built = frame_at(at(chain, 3 * middle + 1), at(chain, 3 * middle - 2), at(chain, 3 * middle + 4))
        wanted = frame_at(at(trace, middle), at(trace, middle - 1), at(trace, middle + 1))
        for atom in range(3):
            put(seed, atom, placed(wanted, within(built, at(seed, atom))))
        energy = 0.0
        for stage in range(3):
            for residue in range(length if stage else 0):
                near = 0
                frame = frame_at(at(chain, 3 * residue + 1), at(chain, 3 * residue), at(chain, 3 * residue + 2))
                for atom in range(max(3 * residue - 12, 0), min(3 * residue + 15, len(chain))):
                    near = join_crowd(piece.crowd, near, at(chain, atom), 4 / 3)  # with their share of the oxygens
                restype = window.restypes[residue]
                piece.rotamer[residue] = best_side_chain(
                    window.omit_map, window.shapes, restype, frame, window.depths[residue], piece.crowd, near
                )[1]
            size, steps = (len(piece.scale), _TORSION_STEPS[stage - 1]) if stage else (_POSE, _RIGID_STEPS)
            energy = _descend(window, piece, descent, size, steps)
            if stage == 1:
                best_early = min(best_early, energy)
                if energy > best_early + 1.5 * length:
                    break
        energies[fragment] = energy
        for residue in range(length):
            for atom in range(3):
                put(fitted[fragment, residue], atom, at(chain, 3 * residue + atom))
            put(fitted[fragment, residue], 3, at(piece.oxygens, min(residue, length - 2)))
