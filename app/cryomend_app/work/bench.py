"""What the repair worker does. It keeps one Workbench, for the model that it was last given."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cryomend.model.model import Model
from cryomend.progress import Progress
from cryomend_app.work.target import Target
from cryomend_app.work.tasks import inputs_for, operators_for

if TYPE_CHECKING:
    from cryomend.refinement.workbench import Workbench

    from cryomend.refinement.settings import Effort, Settings

SETTLED = 0.01
"""Ångströms. A pull that moves no atom further than this needs no more steps until the pointer moves."""


class Choices(NamedTuple):
    effort: Effort
    seed: int
    exclude_fragments: str
    freeze: str


@dataclass(frozen=True, eq=False)
class Offer:
    model: Model
    label: str
    gain: float | None

    @property
    def gain_text(self) -> str:
        return "" if self.gain is None else f"{self.gain:+.1f}".replace("-", "−")


@dataclass(frozen=True, eq=False)
class PullStep:
    """Only the atoms that moved, so that a pull costs the same in a large model as in a small one."""

    atoms: np.ndarray
    xyz: np.ndarray
    settled: bool

    def applied_to(self, model: Model) -> Model:
        xyz = model.xyz.copy()
        xyz[self.atoms] = self.xyz
        return replace(model, xyz=xyz)


class _Kept:
    key: tuple = ()
    workbench: Workbench
    xyz: np.ndarray


def prepare(_: Progress, model: Model, target: Target, choices: Choices) -> None:
    _workbench(model, target, choices)


def alternatives(
    progress: Progress,
    model: Model,
    target: Target,
    choices: Choices,
    kind: str,
    first: int,
    last: int,
    sequence: str,
    opened: Model | None,
) -> list[Offer]:
    if kind == "gap":
        return _gap(progress, model, target, choices, first, last, sequence, opened)
    workbench = _workbench(model, target, choices)
    if kind in ("rotamer", "flip"):
        found = (workbench.rotamers if kind == "rotamer" else workbench.flip_peptide)(first)
    else:
        found = {"rebuild": workbench.rebuild, "register": workbench.registers, "relax": workbench.relax}[kind](
            first, last
        )
    return [Offer(each.model, each.label, float(each.gain)) for each in found]


def pull(_: Progress, begin: tuple[Model, Target, Choices] | None, atom: int, xyz: np.ndarray) -> PullStep:
    if begin:
        _workbench(*begin)
        _Kept.key, _Kept.xyz = (), begin[0].xyz  # the pull changes the workbench, which then matches no model
    pulled = _Kept.workbench.pull(atom, xyz).xyz
    step = np.abs(pulled - _Kept.xyz).max(axis=1)
    _Kept.xyz = pulled
    return PullStep(np.flatnonzero(step), pulled[step > 0], bool(step.max() < SETTLED))


def _workbench(model: Model, target: Target, choices: Choices) -> Workbench:
    from cryomend.refinement.workbench import Workbench

    key = (target, choices, *(array.tobytes() for array in (model.xyz, model.b, model.residue_name, model.number)))
    if key != _Kept.key:
        inputs = inputs_for(model, target)
        _Kept.workbench = Workbench(model, inputs.density, inputs.resolution, _settings(model, target, choices))
        _Kept.key = key
    return _Kept.workbench


def _settings(model: Model, target: Target, choices: Choices) -> Settings:
    from cryomend.jobs.choices import make_settings

    settings = make_settings(
        model,
        freeze=choices.freeze or None,
        restraints=target.restraints,
        exclude_fragments=choices.exclude_fragments or (),
        effort=choices.effort,
        seed=choices.seed,
    )
    return replace(settings, operators=operators_for(model, target))


def _gap(
    progress: Progress,
    model: Model,
    target: Target,
    choices: Choices,
    first: int,
    last: int,
    sequence: str,
    opened: Model | None,
) -> list[Offer]:
    raise NotImplementedError
