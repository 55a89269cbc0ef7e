"""What the repair worker does. It keeps one Repairer, for the model that it was last given."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cryomend.errors import InputError
from cryomend.maps.fingerprint import having_seen
from cryomend.model.chains import is_amino_acid
from cryomend.model.model import Model
from cryomend.model.movement import MovedStretch
from cryomend.model.selection import describe_selection
from cryomend.progress import Progress
from cryomend_app.document.residues import counterparts
from cryomend_app.worker.inputs import inputs_for, operators_for
from cryomend_app.worker.map_files import MapFiles

if TYPE_CHECKING:
    from cryomend.building.repairs import Repairer
    from cryomend.engine.settings import Effort, Settings

SETTLED = 0.01
"""Ångströms. A pull that moves no atom further than this needs no more steps until the pointer moves."""


class Choices(NamedTuple):
    effort: Effort
    seed: int
    exclude_fragments: str
    freeze: str
    threads: int | None


@dataclass(frozen=True, eq=False)
class Offer:
    model: Model
    label: str
    score: str
    better: bool


@dataclass(frozen=True, eq=False)
class PullStep:
    """Only the atoms that moved, so that a pull costs the same in a large model as in a small one."""

    atoms: np.ndarray
    xyz: np.ndarray
    settled: bool
    whole: Model | None = None
    """The first step brings the whole model, which may have gained the atoms that side chains lacked."""

    def applied_to(self, model: Model) -> Model:
        model = self.whole or model
        xyz = model.xyz.copy()
        xyz[self.atoms] = self.xyz
        return replace(model, xyz=xyz)


class _Kept:
    """What the worker keeps between tasks."""

    key: tuple = ()
    workbench: Repairer
    xyz: np.ndarray
    """Where the last step of a pull left the atoms."""


def prepare(_: Progress, model: Model, target: MapFiles, choices: Choices) -> None:
    _workbench(model, target, choices)


def alternatives(
    _: Progress, model: Model, target: MapFiles, choices: Choices, first: int, last: int, kind: str
) -> list[Offer]:
    workbench = _workbench(model, target, choices)
    of_a_residue = {"rotamer": workbench.rotamers, "flip": workbench.flip_peptide}
    of_a_stretch = {"rebuild": workbench.rebuild, "register": workbench.registers, "relax": workbench.relax}
    found = of_a_residue[kind](first) if kind in of_a_residue else of_a_stretch[kind](first, last)
    return [Offer(each.model, each.label, f"{each.gain:+.0f}".replace("-", "−"), each.gain > 0) for each in found]


def put_back(
    _: Progress, model: Model, target: MapFiles, choices: Choices, first: int, last: int, stretch: MovedStretch
) -> list[Offer]:
    """The stretch as the start had it."""
    from cryomend.maps.correlation import residue_correlation

    old = _workbench(stretch.put_back(model), target, choices).rejoin(first, last)
    inputs = inputs_for(model, target)
    now, then = (
        residue_correlation(each, inputs.density, inputs.resolution)[first : last + 1].mean() for each in (model, old)
    )
    return [Offer(old, "As in the start", f"CC {then - now:+.2f}".replace("-", "−"), then > now)]


def pull(_: Progress, begin: tuple[Model, MapFiles, Choices] | None, atom: int, xyz: np.ndarray) -> PullStep:
    if begin:
        _workbench(*begin)
        _Kept.key = ()  # the pull changes the workbench, which then matches no model
    pulled = _Kept.workbench.pull(atom, xyz)
    step = np.abs(pulled.xyz - (pulled.xyz if begin else _Kept.xyz)).max(axis=1)
    _Kept.xyz, settled = pulled.xyz, not begin and step.max() < SETTLED
    return PullStep(np.flatnonzero(step), pulled.xyz[step > 0], bool(settled), pulled if begin else None)


def _workbench(model: Model, target: MapFiles, choices: Choices) -> Repairer:
    from cryomend.building.repairs import Repairer

    key = (target, choices, *(array.tobytes() for array in (model.xyz, model.b, model.residue_name, model.number)))
    if key != _Kept.key:
        inputs = inputs_for(model, target)
        _Kept.workbench = Repairer(model, inputs.density, inputs.resolution, _settings(model, target, choices))
        _Kept.key = key
    return _Kept.workbench


def _settings(model: Model, target: MapFiles, choices: Choices) -> Settings:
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


def build_gap(
    progress: Progress, model: Model, target: MapFiles, choices: Choices, first: int, last: int, opened: Model
) -> list[Offer]:
    """Where the file gave no sequence, the residues that the chain had when it was `opened` stand in for one."""
    from cryomend.building.complete import complete_model
    from cryomend.executor.cores import using_cores
    from cryomend.maps.correlation import residue_correlation

    inputs, chain, index = inputs_for(model, target), str(model.chain[first]), np.arange(model.residue_count)
    as_opened = tuple(opened.residue_name[is_amino_acid(opened) & (opened.chain == chain)].tolist())
    header = replace(model.header, sequences={chain: model.header.sequences.get(chain, as_opened)})
    settings = replace(_settings(model, target, choices), movable=(index >= first) & (index <= last))
    with using_cores(choices.threads):
        built, _ = complete_model(replace(model, header=header), inputs.density, inputs.resolution, settings, progress)
    new = counterparts(model, built) < 0
    if not new.any():
        raise InputError(
            "Nothing was built: either the map shows no chain there, or no residue is known to be missing. Select the "
            "residue next to the gap. To give the full sequence, open a FASTA file and run Jobs > Complete."
        )
    built = having_seen(replace(built, header=replace(built.header, sequences=model.header.sequences)), inputs.density)
    fit = residue_correlation(built, inputs.density, inputs.resolution)[new].mean()
    return [Offer(built, f"Built {describe_selection(built, new)}", f"CC {fit:.2f}", True)]
