"""Backbones with the mistakes of comparative models: wrong loops and ends, slipped registers, shifted elements."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from structure_database import StructureDatabase

from cryomend.library.amino_acids import ATOM_NAMES, NAMES
from cryomend.library.fragments import COIL
from cryomend.library.rotamers import likeliest_chi
from cryomend.library.side_chains import build_side_chains
from cryomend.model.geometry import dihedrals
from cryomend.model.model import Model

_SAMPLED_FRAGMENTS, _TRIED_FRAGMENTS = 30_000, 40


def model_of(restypes: np.ndarray, backbone: np.ndarray, chi: np.ndarray | None = None) -> Model:
    """A chain from N, CA, C and O (residues, 4, 3), with each side chain at `chi` or in its likeliest rotamer."""
    chi = likeliest_chi(restypes, *phi_and_psi(backbone)) if chi is None else chi
    slots = build_side_chains(restypes, backbone, chi)
    names = np.concatenate([ATOM_NAMES[restype] for restype in restypes])
    atoms, residues = len(names), len(restypes)
    return Model(
        xyz=slots[np.isfinite(slots[..., 0])],
        b=np.full(atoms, 60.0),
        occupancy=np.ones(atoms),
        atom_name=names,
        element=names.astype("U1"),
        altloc=np.full(atoms, ""),
        charge=np.zeros(atoms, int),
        residue_start=np.cumsum([0, *(len(ATOM_NAMES[restype]) for restype in restypes)]),
        residue_name=np.array(NAMES)[restypes],
        chain=np.full(residues, "A"),
        number=np.arange(1, residues + 1),
        insertion=np.full(residues, ""),
        hetero=np.zeros(residues, bool),
    )


def phi_and_psi(backbone: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n, ca, c, o = backbone.swapaxes(0, 1)
    return dihedrals(np.roll(c, 1, 0), n, ca, c), dihedrals(n, ca, c, o) + np.pi


def smooth_field(xyz: np.ndarray, wavelength: float, random: np.random.Generator) -> np.ndarray:
    """A random function of position with an RMS of 1."""
    waves = Rotation.random(12, random).apply([1, 0, 0]) * random.uniform(0.6, 1.4, (12, 1)) / wavelength
    return np.sin(2 * np.pi * (xyz @ waves.T + random.random(12))).sum(-1) / np.sqrt(6)


class Spoiler:
    def __init__(self, database: StructureDatabase, residues: np.ndarray, random: np.random.Generator) -> None:
        self.database, self.random = database, random
        self.backbone = database.backbone[residues].astype(float)
        self.coil = database.secondary[residues] == COIL
        self.size = len(residues)

    def spoil(self, severity: float, disorder: np.ndarray) -> np.ndarray:
        """`severity` is the mean number of mistakes in 100 residues. Wrong loops favour `disorder`."""
        self.chance_of_a_loop = (self.coil + 0.05) * (1 + 6 * disorder)
        mistakes = [self.wrong_loop, self.slip, self.wrong_end, self.shifted_element]
        for which in self.random.choice(4, self.random.poisson(severity * self.size / 100), p=[0.6, 0.14, 0.13, 0.13]):
            mistakes[which]()
        warp = np.stack([smooth_field(self.backbone[:, 1], 35, self.random) for _ in range(3)], -1)
        return self.backbone + warp[:, None] * self.random.uniform(0.1, 0.7 + 0.06 * severity)

    def wrong_loop(self) -> None:
        weights = self.chance_of_a_loop
        middle, half = self.random.choice(self.size, p=weights / weights.sum()), self.random.integers(3, 9)
        self._rebuild(int(middle - half), int(middle + half))

    def wrong_end(self) -> None:
        length = int(self.random.integers(5, 14) * self.random.choice([1, 1, 1, 3]))
        self._rebuild(*((-1, length) if self.random.random() < 0.5 else (self.size - length, self.size + 1)))

    def slip(self) -> None:
        length, shift = (
            self.random.integers(5, 30),
            self.random.choice([1, 1, 1, 2, 2, 3, 4]) * self.random.choice([-1, 1]),
        )
        first = int(self.random.integers(-length // 2, self.size - length // 2))
        slipped = np.arange(max(first, 0), min(first + int(length), self.size))
        self.backbone[slipped] = self.backbone[np.clip(slipped + shift, 0, self.size - 1)]
        for joint in (slipped[0], slipped[-1] + 1):
            self._rebuild(joint - 3 - abs(shift), joint + 3 + abs(shift))

    def shifted_element(self) -> None:
        position = np.arange(self.size) - self.random.integers(self.size)
        share = np.clip((self.random.integers(6, 14) - np.abs(position)) / 4, 0, 1)
        self.backbone += share[:, None, None] * self.random.normal(0, 1.8, 3)

    def _rebuild(self, first: int, end: int) -> None:
        """Replace a window by a piece of another chain that meets its ends. A terminal window has only one."""
        anchors = np.array([0, 1, 2] if end > self.size - 2 else [-3, -2, -1] if first < 2 else [0, 1, -2, -1])
        window = np.arange(0 if first < 2 else first, self.size if end > self.size - 2 else end)
        if len(window) < 5:
            return
        source, old = self.database.backbone, self.backbone[window]
        starts = self.random.integers(0, len(source) - len(window), _SAMPLED_FRAGMENTS)
        pieces = starts[:, None] + np.arange(len(window))
        pieces = pieces[self.database.inner[pieces].all(1)]
        ends = source[pieces[:, anchors], 1]
        misfit = np.abs(_distances(ends) - _distances(old[anchors, 1])).sum((1, 2))
        others, wanted = KDTree(np.delete(self.backbone[:, 1], window, 0)), old[anchors].reshape(-1, 3)
        candidates = []
        for piece in source[pieces[np.argsort(misfit)[:_TRIED_FRAGMENTS]]].astype(float):
            piece -= piece[anchors].mean((0, 1))
            rotation, gap = Rotation.align_vectors(wanted - wanted.mean(0), piece[anchors].reshape(-1, 3))
            placed = rotation.apply(piece.reshape(-1, 3)).reshape(piece.shape) + wanted.mean(0)
            clashes = np.sum(others.query(placed[1:-1, 1])[0] < 4)
            too_alike = max(2.5 - np.linalg.norm(placed[:, 1] - old[:, 1], axis=1).mean(), 0)
            candidates.append((gap + 2 * clashes + 3 * too_alike + 2 * self.random.random(), placed))
        best = min(candidates, key=lambda candidate: candidate[0])[1]
        closing = [old[side, 1] - best[side, 1] if side in anchors else np.zeros(3) for side in (0, -1)]
        self.backbone[window] = best + np.linspace(closing[0], closing[1], len(window))[:, None]


def _distances(points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points[..., None, :] - points[..., None, :, :], axis=-1)
