"""The energy's weights at each stage.

Results hardly depend on the density, hydrogen-bond or Ramachandran weight. Softer geometry misplaces Cα in real maps.
"""

import numpy as np

from cryomend.energy.minimiser.minimise import Weights

SEARCH = Weights(
    density=1.0,
    lengths=0.06,
    angles=0.25,
    torsions=0.15,
    rotamers=0.7,
    ramachandran=1.0,
    sterics=4.0,
    hydrogen_bonds=2.5,
    springs=0.0,
)
"""Soft bonds and no hydrogens: a smooth landscape on which a minimiser needs few steps."""

POLISH = SEARCH._replace(lengths=0.35, angles=0.5, torsions=0.6, rotamers=1.0, sterics=30.0, flatness=2.0, hydrogens=1)
"""A minimum has none of the spread that real geometry has. Under the full priors it would sit on their peaks."""

PULL = POLISH._replace(sterics=10.0)
"""Stiff enough to keep geometry, and soft enough to follow the pointer in a few steps."""


def of_appearance(resolution: float) -> float:
    """The residue network saw few maps past 5 Å and none past 6, where its full weight led the search astray."""
    return float(np.interp(resolution, (5.0, 6.0, 7.0), (1.0, 0.2, 0.0)))
