"""Trying each trans bond before a proline as cis. The two differ so little that the search can take them for one."""

import numpy as np

from cryomend.engine.conformation import Conformation
from cryomend.engine.molecule import cis_bonds
from cryomend.engine.splice import try_backbones
from cryomend.library.amino_acids import CA, OXYGEN, PROLINE

_MARGIN = 10.0
"""In kT, beyond the rarity of a cis bond: five times the search's margin, since a false one is a conspicuous error."""
_BOND_RATIO = 1.24
"""Cα-C over C=O."""


def try_cis_prolines(c: Conformation) -> None:
    trans = c.joined & ~cis_bonds(c.molecule.moved(c.xyz).model, c.joined)
    for residue in np.flatnonzero(trans & c.rebuildable & np.roll(c.own & (c.restype == PROLINE), -1)).tolist():
        backbone = c.backbone(residue, residue)
        _, alpha, carbon, oxygen = backbone[0].copy()
        backbone[0, CA] = carbon + (oxygen - carbon) * _BOND_RATIO
        backbone[0, OXYGEN] = carbon + (alpha - carbon) / _BOND_RATIO
        for trial in try_backbones(c, residue, backbone[None], 1):
            if trial.gain > _MARGIN:
                c.adopt(trial.xyz)
