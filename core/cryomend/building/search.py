"""Where the proposers meet the search. Another sort of residue adds its own here."""

import numpy as np

from cryomend.building.protein.proposer import ProteinProposer
from cryomend.building.trajectory import Trajectory
from cryomend.engine.conformation import Conformation
from cryomend.engine.settings import Settings

PROPOSERS = (ProteinProposer,)


def start_search(c: Conformation, settings: Settings, generator: np.random.Generator) -> Trajectory:
    return Trajectory(c, [proposer(c, settings) for proposer in PROPOSERS], generator)
