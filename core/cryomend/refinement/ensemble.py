"""The trajectories' own models, made fit to be used."""

from dataclasses import replace

import numpy as np

from cryomend.engine.settings import Settings
from cryomend.executor import Executor
from cryomend.maps.target import Target
from cryomend.model.along_chain import mean_of_three
from cryomend.model.chains import joined_to_next
from cryomend.model.model import Model
from cryomend.progress import Progress
from cryomend.refinement.run import Run

_OTHER_PLACE = 1.0  # Å: further than the last relax moves an atom


def relaxed_ensemble(
    best: Model, trajectories: tuple[Model, ...], target: Target, settings: Settings, threads: int | None
) -> tuple[Model, ...]:
    """Each with the relax that `best` has had. Where it agrees with `best`, it takes that one's atoms."""
    members = []
    with Executor(threads) as executor:
        for trajectory in trajectories:
            xyz = _places_in(trajectory, best)
            apart = np.maximum.reduceat(np.linalg.norm(xyz - best.xyz, axis=1), best.residue_start[:-1])
            differs = (mean_of_three(1.0 * (apart > _OTHER_PLACE), joined_to_next(best)) > 0) & best.movable
            member = replace(best, xyz=np.where(differs[best.residue_of_atom, None], xyz, best.xyz), movable=differs)
            run = Run(member, target, settings, executor)
            if run.molecule.movable.any():
                run.polish(Progress())
            members.append(run.model().without_annotations())
    return tuple(members)


def trajectory_spread(best: Model, trajectories: tuple[Model, ...]) -> np.ndarray | None:
    """For each residue, the RMS distance in Å of its atoms from their places in the trajectories."""
    squares = [((_places_in(trajectory, best) - best.xyz) ** 2).sum(1) for trajectory in trajectories]
    return np.sqrt(best.residue_mean(np.mean(squares, 0))) if trajectories else None


def _places_in(trajectory: Model, best: Model) -> np.ndarray:
    source = best.atom_index_in(trajectory)
    return np.where(source[:, None] >= 0, trajectory.xyz[source], best.xyz)
