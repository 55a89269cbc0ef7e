"""Build rotamers.npz from sidechain_data/bb_dep_lib.dat of Debian's promod3-data 3.2.1. Needs the side chains."""

import struct

import numpy as np
from table_files import source_argument, torsion_bytes, write_table

from cryomend.library.amino_acids import NAMES, PROLINE
from cryomend.library.rotamers import BINS, ENERGY_STEP, SIGMA_STEP
from cryomend.library.side_chains import build_side_chains, side_chain_geometry

# The source's residue types in the order of their numbers, and the byte at which its index starts.
IDS = "ARG ASN ASP GLN GLU LYS SER CYS CYH CYD MET TRP TYR THR VAL ILE LEU PRO CPR TPR HSD HSE HIS PHE"
INDEX_OFFSET = 0x3E
# Rotamers that were hardly seen have a deviation of 0 in the source.
LEAST_SIGMA = np.radians(4)


def read_library(data: bytes) -> dict[str, np.ndarray]:
    """For each residue name, [φ, ψ, rotamer, field], the fields being p, four χ and their four deviations."""
    (count,) = struct.unpack_from("<I", data, INDEX_OFFSET)
    index = np.frombuffer(data, "<u4,<u8,<u4", count, INDEX_OFFSET + 4)
    entries = np.frombuffer(data, "<f4", offset=INDEX_OFFSET + 4 + index.nbytes + 8).reshape(-1, 9)
    return {
        IDS.split()[name]: entries[first : first + BINS * BINS * size].reshape(BINS, BINS, size, 9).swapaxes(0, 1)
        for name, first, size in index.tolist()
    }


def closing_chi2(chi1: np.ndarray) -> np.ndarray:
    """The χ2 that best closes proline's ring, since the source gives χ1 alone."""
    trials = np.zeros((chi1.size, 50, 4))
    trials[..., 0] = chi1.reshape(-1, 1)
    trials[..., 1] = -np.sign(trials[..., 0]) * np.radians(np.linspace(22, 46, 50))
    backbone = np.array([[1.459, 0, 0], [0, 0, 0], [0, 1, 0], [0, 0, 1]])
    xyz = build_side_chains(np.full(chi1.size * 50, PROLINE), backbone, trials.reshape(-1, 4))
    misfit = np.abs(np.linalg.norm(xyz[:, 6] - xyz[:, 0], axis=1) - 1.472).reshape(-1, 50)
    return trials[np.arange(chi1.size), misfit.argmin(1), 1].reshape(chi1.shape)


if __name__ == "__main__":
    library = read_library(source_argument(__doc__).read_bytes())
    blocks = []
    for name, chi_count in zip(NAMES, side_chain_geometry().chi_count, strict=True):
        block = library.get(name, np.empty((BINS, BINS, 0, 9)))
        block = np.take_along_axis(block, np.argsort(-block[..., :1], axis=2, kind="stable"), axis=2)
        if name == "PRO":
            block[..., 2], block[..., 6] = closing_chi2(block[..., 1]), block[..., 5]
        block[..., 1 + chi_count : 5] = block[..., 5 + chi_count :] = 0
        blocks.append(block)
    table = np.concatenate(blocks, axis=2)
    energy = -np.log(np.maximum(table[..., 0], np.exp(-255 * ENERGY_STEP)))
    write_table(
        "rotamers",
        first=np.cumsum([0, *(block.shape[2] for block in blocks)]),
        energy=np.ascontiguousarray(np.rint(energy / ENERGY_STEP), np.uint8),
        chi=np.ascontiguousarray(torsion_bytes(table[..., 1:5])),
        sigma=np.ascontiguousarray(np.rint(np.maximum(table[..., 5:], LEAST_SIGMA) / SIGMA_STEP), np.uint8),
    )
