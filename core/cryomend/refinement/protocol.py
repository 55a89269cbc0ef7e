"""The order of refinement: settle, rounds of rebuilding and B fitting, the all-atom relax, and the exact B fit."""

from dataclasses import replace
from typing import NamedTuple

from cryomend.energy.b_factors import fit_b_factors
from cryomend.engine.settings import Settings
from cryomend.executor import Executor
from cryomend.maps.target import Target
from cryomend.model.model import Model
from cryomend.progress import Progress
from cryomend.refinement.run import Run


class Plan(NamedTuple):
    rounds: int
    trajectories: int
    work: float
    """A round's, for each unit of `survey.need`."""
    probation: int
    """A tile in which this many rounds repair nothing was right, and gets no more."""
    overtime: int
    """Further rounds, for a tile in which the last one still moved a whole stretch."""


# A tile that did need repairs gets every round, since weak loops are often found late.
PLANS = {"quick": Plan(1, 1, 5.0, 1, 0), "standard": Plan(4, 4, 14.0, 2, 3), "thorough": Plan(8, 8, 40.0, 4, 4)}


class Outcome(NamedTuple):
    model: Model
    trajectories: tuple[Model, ...]
    """Their own models, best first, with the atoms of `model`, and not yet relaxed."""
    notes: tuple[str, ...]


def refine_model(model: Model, target: Target, settings: Settings, executor: Executor, progress: Progress) -> Outcome:
    """Refine a placed model: one unit, which the target's operators repeat."""
    plan = PLANS[settings.effort]
    run = Run(model, target, settings, executor)
    if not run.molecule.movable.any():
        return Outcome(model, (), run.notes)

    run.settle(progress.part(0, 0.07))
    rounds = plan.rounds + plan.overtime
    for number in range(rounds):
        wanted = run.repaired if number < plan.rounds else run.unsettled
        wanted = run.molecule.movable if number < plan.probation else wanted
        if not wanted.any():
            break
        part = progress.part(0.07, 0.82).part(number / rounds, (number + 1) / rounds)
        if number:  # at first B is uniform: a misplaced atom would get a high one, and then feel no pull
            run.fit_b_levels(part.part(0, 0.05), searching=True)
        run.rebuild(number, plan.trajectories, plan.work, wanted, part.part(0.05, 1))
    run.release_unseen()
    run.fit_b_levels(progress.part(0.82, 0.84))
    run.finish_search(progress.part(0.84, 0.87))
    run.polish(progress.part(0.87, 0.98))
    refined = fit_b_factors(run.model(), target, progress.part(0.98, 1))
    return Outcome(refined, tuple(replace(each, b=refined.b) for each in run.trajectories()), run.notes)
