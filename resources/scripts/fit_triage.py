"""Fit the triage's weights on decoys made from ProMod3's loop_data/structure_db.dat, and test them on others.

Decoys and their trial refinements are kept in --work, so that a change to the evidence needs no new ones. Empty that
folder after a change to refinement.
"""

import argparse
import json
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from decoys import STYLES, Decoy, make_decoy
from scipy.special import expit
from structure_database import StructureDatabase, read_structure_database

from cryomend.executor import Executor
from cryomend.library.tables import resource_path
from cryomend.model.model import Model
from cryomend.progress import Progress
from cryomend.refinement.settings import Settings
from cryomend.validation.along_chain import stretches
from cryomend.validation.density_evidence import Evidence, density_evidence
from cryomend.validation.geometry import measure_geometry
from cryomend.validation.triage import WINDOWS, design_matrix, geometry_evidence, log_odds
from cryomend.validation.trial import trial_evidence, trial_refinement

WRONG = 2.0
RIDGE = 30.0
"""On weights in units of each measure's spread. It is large because neighbouring residues are not independent."""
HELD_OUT_FROM = 1000
_NOT_EVIDENCE = ("distance", "shift", "likely_shift")
_OF_ANY_RESIDUE = ["fit", "fit_shortfall", "main_chain_density", "main_chain_b", "whole_model_fit", "resolution"]


@dataclass
class Measured:
    model: Model
    error: np.ndarray
    evidence: Evidence


@dataclass
class Example(Measured):
    style: str
    trial: Measured


def kept(path: Path, make: Callable[[], Any]) -> Any:
    if not path.exists():
        path.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


def measured(model: Model, decoy: Decoy) -> Measured:
    here, there = (one.xyz[one.atoms_named("CA")] for one in (model, decoy.truth))
    of_density = density_evidence(model, decoy.density, decoy.resolution, np.eye(4)[None])
    evidence = of_density | geometry_evidence(model, measure_geometry(model))
    return Measured(model, np.linalg.norm(here - there, axis=1), evidence)


def example(number: int, database: Callable[[], StructureDatabase], work: Path) -> Example:
    decoy = kept(work / f"decoy_{number}.pickle", lambda: make_decoy(database(), number))
    settings = Settings(excluded_entries=frozenset({decoy.entry}))
    with Executor(1) as executor:
        refine = partial(trial_refinement, decoy.model, decoy.density, decoy.resolution, settings, executor, Progress())
        trial = kept(work / f"trial_{number}.pickle", refine)
    return Example(
        **vars(measured(decoy.model, decoy)), style=STYLES[number % len(STYLES)], trial=measured(trial, decoy)
    )


def fit(examples: Sequence[Measured], names: list[str]) -> dict:
    """Ridge logistic regression by Newton's method."""
    names = [name for name in names if name not in _NOT_EVIDENCE]
    x = np.concatenate([design_matrix(one.evidence, names, stretches(one.model)) for one in examples])
    wrong = np.concatenate([one.error > WRONG for one in examples])
    mean, spread = x.mean(0), np.repeat(x.std(0)[:: len(WINDOWS)], len(WINDOWS))
    x = np.column_stack([(x - mean) / spread, np.ones(len(x))])
    weights, ridge = np.zeros(x.shape[1]), np.append(np.full(len(mean), RIDGE), 0)
    for _ in range(25):
        p = expit(x @ weights)
        weights += np.linalg.solve((x.T * p * (1 - p)) @ x + np.diag(ridge), x.T @ (wrong - p) - ridge * weights)
    plain = weights[:-1] / spread
    return {
        "bias": round(weights[-1] - plain @ mean, 4),
        "weights": dict(zip(names, plain.round(4).reshape(len(names), -1).tolist(), strict=True)),
    }


def predict(one: Measured, parameters: dict) -> np.ndarray:
    return expit(log_odds(one.evidence, stretches(one.model), parameters))


def fit_levels(training: list[Example], held_out: list[Example]) -> dict:
    # The trials are refined models with known errors too, so they add to what the first two levels learn from.
    both: list[Measured] = [*training, *(one.trial for one in training[::2])]
    levels = {"density": fit(both, _OF_ANY_RESIDUE), "quick": fit(both, list(both[0].evidence))}
    for one in training + held_out:
        doubt = predict(one.trial, levels["quick"])
        one.evidence |= trial_evidence(one.model, one.evidence, one.trial.model, one.trial.evidence, doubt)
    return levels | {"deep": fit(training, list(training[0].evidence))}


def average_precision(probability: np.ndarray, wrong: np.ndarray) -> float:
    ranked = wrong[np.argsort(-probability)]
    return float((np.cumsum(ranked) / np.arange(1, len(ranked) + 1))[ranked].mean())


def report(examples: list[Example], levels: dict) -> None:
    wrong = np.concatenate([one.error > WRONG for one in examples])
    style = np.concatenate([np.full(len(one.error), one.style) for one in examples])
    print(f"{len(examples)} decoys that were not fitted to: {len(wrong)} residues, {wrong.mean():.1%} wrong")
    for level, parameters in levels.items():
        p = np.concatenate([predict(one, parameters) for one in examples])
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
    parser.add_argument("--decoys", type=int, default=60, help="to fit on; a third as many more are held out")
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    database = cache(lambda: read_structure_database(options.source))
    training, held_out = (
        [example(first + number, database, options.work) for number in range(count)]
        for first, count in ((0, options.decoys), (HELD_OUT_FROM, options.decoys // 3))
    )
    levels = fit_levels(training, held_out)
    resource_path("triage.json").write_text(json.dumps(levels, indent=1) + "\n", encoding="utf-8")
    report(held_out, levels)


if __name__ == "__main__":
    main()
