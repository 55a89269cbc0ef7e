"""Reads loop_data/structure_db.dat of ProMod3 3.2.1: 21,119 chains from the PDB."""

import struct
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from cryomend.library.amino_acids import LETTERS, PROLINE
from cryomend.library.fragments import COIL, HELIX, STRAND
from cryomend.library.ramachandran import contour_class, contour_score
from cryomend.model.geometry import bond_angles, dihedrals

_CHAINS_OFFSET = 0x4D  # the byte at which the list of chains starts
_COLUMNS = {
    "letter": "u1",
    "backbone": "(4,3)<u2",
    "phi_psi": "(2,)<i2",
    "accessibility": "<u2",
    "depth": "<u2",
    "dssp": "u1",
    "sequence_profile": "(20,)<i2",
    "structure_profile": "(20,)<i2",
}
_LONGEST_PEPTIDE_BOND = 1.5


@dataclass(frozen=True)
class StructureDatabase:
    entry: np.ndarray
    """Each chain's lower-case PDB id."""
    chain_start: np.ndarray
    """(chains + 1,)"""
    columns: dict[str, np.ndarray]

    @cached_property
    def chain(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.entry)), np.diff(self.chain_start))

    @cached_property
    def restype(self) -> np.ndarray:
        return np.array([LETTERS.find(chr(code)) for code in range(256)])[self.columns["letter"]]

    @cached_property
    def secondary(self) -> np.ndarray:
        dssp = self.columns["dssp"]
        return np.select([dssp == ord("H"), dssp == ord("E")], [HELIX, STRAND], COIL)

    @cached_property
    def backbone(self) -> np.ndarray:
        """(residues, 4, 3): N, CA, C and O, each chain in a frame of its own."""
        return self.columns["backbone"] * np.float32(0.01)

    @cached_property
    def torsions(self) -> np.ndarray:
        """(residues, 3): φ, ψ and the ω that follows, which mean nothing outside `inner`."""
        return dihedrals(*(self._main_chain(shift) for shift in (-1, 0, 1, 2))).reshape(-1, 3)

    @cached_property
    def angles(self) -> np.ndarray:
        return bond_angles(*(self._main_chain(shift) for shift in (0, 1, 2))).reshape(-1, 3)

    @cached_property
    def bond_lengths(self) -> np.ndarray:
        return np.linalg.norm(self._main_chain(1) - self._main_chain(0), axis=1).reshape(-1, 3)

    @cached_property
    def inner(self) -> np.ndarray:
        """Whether a standard residue is bonded on both sides."""
        joined = (self.bond_lengths[:, 2] < _LONGEST_PEPTIDE_BOND) & (self.chain == np.roll(self.chain, -1))
        return joined & np.roll(joined, 1) & (self.restype >= 0)

    @cached_property
    def context(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each residue's type, whether proline follows, and whether a cis peptide precedes."""
        return self.restype, np.roll(self.restype == PROLINE, -1), np.roll(np.cos(self.torsions[:, 2]) > 0, 1)

    @cached_property
    def ramachandran_score(self) -> np.ndarray:
        return contour_score(contour_class(*self.context), self.torsions[:, 0], self.torsions[:, 1])

    def _main_chain(self, shift: int) -> np.ndarray:
        return np.roll(self.backbone[:, :3].reshape(-1, 3), -shift, axis=0)


def read_structure_database(path: Path) -> StructureDatabase:
    data = np.memmap(path, np.uint8, "r").data
    (chain_count,) = struct.unpack_from("<Q", data, _CHAINS_OFFSET)
    offset = _CHAINS_OFFSET + 8
    entries, starts = [], []
    for _ in range(chain_count):
        names = []
        for _ in ("entry", "chain"):
            (length,) = struct.unpack_from("<I", data, offset)
            names.append(bytes(data[offset + 4 : offset + 4 + length]).decode())
            offset += 4 + length
        entries.append(names[0].lower())
        starts.append(struct.unpack_from("<I", data, offset)[0])
        offset += struct.calcsize("<IHH3f")
    columns = {}
    for name, dtype in _COLUMNS.items():
        (count,) = struct.unpack_from("<Q", data, offset)
        columns[name] = np.frombuffer(data, dtype, count, offset + 8)
        offset += 8 + columns[name].nbytes
    return StructureDatabase(np.array(entries), np.array([*starts, count]), columns)
