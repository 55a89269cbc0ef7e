"""Small models under the energy, and ways of spoiling them."""

from dataclasses import replace

import numpy as np

from cryomend.engine.conformation import Conformation
from cryomend.engine.molecule import prepare
from cryomend.engine.settings import Settings
from cryomend.engine.settle import start_springs
from cryomend.engine.tiles import Cutter
from cryomend.executor import Executor
from cryomend.maps.target import Target
from cryomend.model.chains import joined_to_next, with_joins
from cryomend.progress import Progress
from cryomend.refinement.protocol import refine_model
from cryomend.topology.working import WorkingModel


def conformation_of(model, density, resolution=3.5, operators=None, **changes):
    molecule = replace(prepare(model, Settings())[1], **changes)
    operators = np.eye(4)[None] if operators is None else operators
    tile = Cutter(molecule, Target(density, resolution, operators=operators)).cut(np.flatnonzero(molecule.movable))
    return Conformation(tile, start_springs(tile))


def refined(model, density, resolution=3.5, **settings):
    with Executor() as executor:
        return refine_model(
            model, Target(density, resolution), Settings(**{"effort": "quick"} | settings), executor, Progress()
        )


def alpha_errors(model, truth):
    return np.linalg.norm(model.xyz[model.atoms_named("CA")] - truth.xyz[truth.atoms_named("CA")], axis=1)


def with_trace(model, alphas):
    """`model` built anew round other Cα positions."""
    trace = replace(model.keep_atoms(model.atom_name == "CA"), xyz=alphas)
    return with_joins(WorkingModel.of(with_joins(trace, joined_to_next(model))).whole, joined_to_next(model))


def untethered(model):
    return replace(model, displacement=np.full(model.residue_count, np.inf))


def slipped(model, first, last, shift, ramp=3):
    """Residues `first` to `last` where those `shift` further on belong, with `ramp` residues a side to make it up."""
    alphas, index = model.xyz[model.atoms_named("CA")], np.arange(model.residue_count)
    place = index + np.interp(index, [first - ramp, first, last, last + ramp], [0, shift, shift, 0])
    return with_trace(model, np.column_stack([np.interp(place, index, axis) for axis in alphas.T]))


def with_loop_pushed_out(model, first, last, distance=6.0):
    alphas = model.xyz[model.atoms_named("CA")]
    outward = alphas[first : last + 1].mean(0) - alphas.mean(0)
    bulge = np.sin(np.linspace(0, np.pi, last - first + 3))[1:-1, None] * distance / np.linalg.norm(outward)
    alphas[first : last + 1] += bulge * outward
    return with_trace(model, alphas)
