"""Fit the triage's weights on decoys made from ProMod3's loop_data/structure_db.dat, and test them on others.

Decoys and their trial refinements are kept in --work, so that a change to the evidence needs no new ones. Empty that
folder after a change to refinement.
"""

import argparse
import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from decoys import STYLES, UNREPAIRED_FROM, Decoy, make_decoy, style_of
from scipy.optimize import minimize
from scipy.special import expit
from structure_database import read_structure_database
from table_files import write_table

from cryomend.engine.settings import Settings
from cryomend.executor import Executor
from cryomend.jobs.choices import excluded_entries
from cryomend.maps.target import Target
from cryomend.model.along_chain import stretches
from cryomend.model.model import Model
from cryomend.progress import Progress
from cryomend.validation.assess import all_evidence
from cryomend.validation.scores.geometry import measure_geometry
from cryomend.validation.triage.density_evidence import Evidence
from cryomend.validation.triage.probability import WINDOWS, Network, design_matrix
from cryomend.validation.triage.trial import trial_evidence, trial_refinement

WRONG = 2.0
RIDGE, HIDDEN_RIDGE = 300.0, 200.0
"""On weights in units of each measure's spread. They are large because neighbouring residues are not independent."""
HIDDEN = 8
HELD_OUT_FROM = 1000
_NOT_EVIDENCE = ("distance", "shift", "likely_shift")
_OF_ANY_RESIDUE = [
    "fit",
    "fit_shortfall",
    "main_chain_density",
    "density_level",
    "main_chain_b",
    "whole_model_fit",
    "resolution",
]


@dataclass
class Measured:
    model: Model
    error: np.ndarray
    evidence: Evidence


@dataclass
class Example(Measured):
    style: str
    trial: Measured


database = cache(read_structure_database)


def kept(path: Path, make: Callable[[], Any]) -> Any:
    if not path.exists():
        path.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


def measured(model: Model, decoy: Decoy) -> Measured:
    here, there = (one.xyz[one.atoms_named("CA")] for one in (model, decoy.truth))
    evidence = all_evidence(model, measure_geometry(model), Target(decoy.density, decoy.resolution))
    return Measured(model, np.linalg.norm(here - there, axis=1), evidence)


def example(source: Path, work: Path, excluded: frozenset[str], number: int) -> Example:
    decoy = kept(work / f"decoy_{number}.pickle", lambda: make_decoy(database(source), number, excluded))
    settings = Settings(excluded_entries=excluded | {decoy.entry})
    with Executor(1) as executor:
        refine = partial(
            trial_refinement, decoy.model, Target(decoy.density, decoy.resolution), settings, executor, Progress()
        )
        trial = kept(work / f"trial_{number}.pickle", refine)
    return Example(**vars(measured(decoy.model, decoy)), style=style_of(number), trial=measured(trial, decoy))


def fit(examples: Sequence[Measured], names: list[str], hidden: int = HIDDEN) -> Network:
    """By maximum likelihood, with a ridge."""
    names = [name for name in names if name not in _NOT_EVIDENCE]
    columns = np.concatenate([design_matrix(one.evidence, names, stretches(one.model)) for one in examples])
    spread, size = np.repeat(columns.std(0)[:: len(WINDOWS)], len(WINDOWS)), columns.shape[1] + 1

    def network(weights: np.ndarray) -> Network:
        direct, inner, output = np.split(weights, [size, size * (1 + hidden)])
        return Network(np.array(names), mean, spread, direct, inner.reshape(size, hidden), output)

    mean, start = columns.mean(0), np.random.default_rng(0).normal(0, 0.1, size * (1 + hidden) + hidden)
    x = np.concatenate([network(start).inputs(one.evidence, stretches(one.model)) for one in examples])
    wrong = np.concatenate([one.error > WRONG for one in examples])
    ridge = np.concatenate([np.full(size - 1, RIDGE), [0], np.full(len(start) - size, HIDDEN_RIDGE)])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        net = network(weights)
        odds, units = net.log_odds(x), np.tanh(x @ net.hidden)
        error = expit(odds) - wrong
        gradient = [error @ x, (x.T @ (np.outer(error, net.output) * (1 - units**2))).ravel(), error @ units]
        value = np.sum(np.logaddexp(0, odds) - wrong * odds) + 0.5 * ridge @ weights**2
        return value, np.concatenate(gradient) + ridge * weights

    return network(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 250}).x)


def fit_levels(training: list[Example], held_out: list[Example]) -> dict[str, Network]:
    # The trials are refined models with known errors too, so they add to what the first two levels learn from.
    both: list[Measured] = [*training, *(one.trial for one in training[::2])]
    levels = {"density": fit(both, _OF_ANY_RESIDUE, 0), "quick": fit(both, list(both[0].evidence))}
    for one in training + held_out:
        doubt = levels["quick"].probability(one.trial.model, one.trial.evidence)
        one.evidence |= trial_evidence(one.model, one.evidence, one.trial.model, one.trial.evidence, doubt)
    return levels | {"deep": fit(training, list(training[0].evidence))}


def average_precision(probability: np.ndarray, wrong: np.ndarray) -> float:
    ranked = wrong[np.argsort(-probability)]
    return float((np.cumsum(ranked) / np.arange(1, len(ranked) + 1))[ranked].mean())


def report(examples: list[Example], levels: dict[str, Network]) -> None:
    wrong = np.concatenate([one.error > WRONG for one in examples])
    style = np.concatenate([np.full(len(one.error), one.style) for one in examples])
    print(f"{len(examples)} decoys that were not fitted to: {len(wrong)} residues, {wrong.mean():.1%} wrong")
    for level, network in levels.items():
        p = np.concatenate([network.probability(one.model, one.evidence) for one in examples])
        styles = [name for name in dict.fromkeys(STYLES) if name != "right"]
        by_style = ", ".join(
            f"{name} {average_precision(p[style == name], wrong[style == name]):.2f}" for name in styles
        )
        print(f"{level}: average precision {average_precision(p, wrong):.3f} ({by_style})")
        print(f"  residues of right models over 0.5: {np.mean(p[style == 'right'] > 0.5):.2%}")
        for low, high in ((0, 0.1), (0.1, 0.3), (0.3, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1)):
            chosen = (p > low) & (p <= high)
            print(f"  given {low:.1f}-{high:.1f}: {wrong[chosen].mean():6.1%} of {chosen.sum()} are wrong")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--exclude", type=Path, required=True, help="PDB ids to leave out: test cases and homologs")
    parser.add_argument("--decoys", type=int, default=120, help="half as many unrepaired ones follow")
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    make = partial(example, options.source, options.work, excluded_entries(options.exclude))
    numbers = [*range(options.decoys), *range(UNREPAIRED_FROM, UNREPAIRED_FROM + options.decoys // 2)]
    with ProcessPoolExecutor() as pool:
        held_out = list(pool.map(make, range(HELD_OUT_FROM, HELD_OUT_FROM + options.decoys // 5)))
        training = list(pool.map(make, numbers))
    levels = fit_levels(training, held_out)
    arrays = {f"{level}_{name}": each for level, network in levels.items() for name, each in network._asdict().items()}
    write_table("triage", **arrays)
    report(held_out, levels)


if __name__ == "__main__":
    main()
