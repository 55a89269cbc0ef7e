"""From the symmetry that a user asks for to one unit and its operators."""

import math
from dataclasses import replace

import numpy as np

from cryomend.errors import InputError
from cryomend.maps.target import Target
from cryomend.model.model import Model, with_header
from cryomend.model.selection import short_selection
from cryomend.symmetry.assembly import unit_of, with_all_copies_hold
from cryomend.symmetry.description import FROM_MAP, FROM_MODEL, NONE, Symmetry, parse_symmetry
from cryomend.symmetry.detection import LEAST_AGREEMENT, Found, Search
from cryomend.symmetry.from_model import symmetry_of_model
from cryomend.symmetry.groups import Placed
from cryomend.topology.across import with_links_to_copies

_MOST_HELICAL_COPIES = 2000  # by judgement: more suggests a rise in the wrong unit
_CONTACT = 6.0  # Å: atoms further apart do not touch


def with_symmetry(
    model: Model, target: Target, text: str, frozen: np.ndarray | None = None
) -> tuple[Model, np.ndarray, tuple[str, ...]]:
    """One unit of a model that lies in its density, the operators that make the rest, and notes.

    Of a whole assembly the unit is the copy that holds the first `frozen` residue, or else the first movable one; of a
    filament that is all movable, the copy in the middle. A symmetry that the map does not have is refused.
    """
    wanted = parse_symmetry(text)
    if wanted == NONE:
        return model, np.eye(4)[None], ()
    search = Search(target, model)
    found = search.point_group() if wanted == FROM_MAP else _checked(search, model, wanted)
    if found.placed.symmetry == NONE:
        return model, np.eye(4)[None], (found.evidence,)
    placed = found.placed
    frozen = np.zeros(model.residue_count, bool) if frozen is None else frozen
    chain = model.chain[(frozen if frozen.any() else model.movable).argmax()]
    near = model.xyz[(model.chain == chain)[model.residue_of_atom]]
    if placed.symmetry.family == "H" and model.movable.all():
        near = near + placed.axes[:, 2] * ((model.xyz.mean(0) - near.mean(0)) @ placed.axes[:, 2])
    heights = model.xyz @ placed.axes[:, 2]
    operators = _operators(placed, np.ptp(heights) + _CONTACT)
    unit, grafted = with_all_copies_hold(unit_of(model, operators, near.mean(0)), model, operators, frozen)
    if not unit.movable.any():
        raise InputError("With this symmetry no residue is left free to change, since copies of frozen ones stay too.")
    own = unit.xyz @ placed.axes[:, 2]
    # A helix goes as far as a copy could touch the unit, and as far as the model did.
    beyond = max(heights.max() - own.max(), own.min() - heights.min()) - placed.symmetry.rise / 2
    operators = _operators(placed, max(np.ptp(own) + _CONTACT, beyond))
    notes = [found.evidence]
    if unit.residue_count < model.residue_count:
        chains = list(dict.fromkeys(unit.chain.tolist()))
        named = ", ".join(chains) if len(chains) <= 12 else f"{len(chains)} chains"
        notes.append(f"The model holds several copies. One unit ({named}) stands for them all.")
    if grafted.any():
        notes.append(f"Only other copies had {short_selection(unit, grafted)}. Now all have.")
    return with_links_to_copies(with_header(unit, operators=operators), model), operators, tuple(notes)


def operators_of_map(target: Target, text: str, model: Model | None) -> tuple[np.ndarray, str]:
    """And the symmetry's name, for a map that may have no model yet. A helix reaches both ends of the box."""
    wanted = parse_symmetry(text)
    if wanted == NONE:
        return np.eye(4)[None], NONE.name
    if wanted == FROM_MODEL and model is None:
        raise InputError("No model lies in the map to take the symmetry from. Name it, or give auto.")
    search = Search(target, model)
    found = search.point_group() if wanted == FROM_MAP else _checked(search, model, wanted)
    extent = np.abs(found.placed.axes[:, 2]) @ (target.density.voxel * target.density.values.shape)
    return _operators(found.placed, extent), found.name


def _checked(search: Search, model: Model | None, wanted: Symmetry | str) -> Found:
    """The axes of the `wanted` symmetry, or of the model's own for FROM_MODEL, if the map has it."""
    stated = symmetry_of_model(model) if model else None
    if isinstance(wanted, str):
        if stated is None:
            raise InputError(
                f"Neither the records nor the chains of {model and model.header.name or 'the model'} form a point "
                "group or a helix. Name the symmetry, or give auto to find it in the map."
            )
        wanted = stated.symmetry
    found = search.locate(wanted, [replace(stated, symmetry=wanted)] if stated else [])
    if found.holds:
        return found
    if wanted.family == "H":
        other = search.locate(replace(wanted, twist=-wanted.twist))
        remedy = "Check the twist and rise, and that the model lies in its density."
    else:
        other = search.point_group()
        remedy = "Check that the model lies in its density, or refine without symmetry."
    if other.holds and other.placed.symmetry != NONE:
        remedy = f"It has {other.name} (at least {other.agreement.min():.2f}): give that instead."
    raise InputError(
        f"{search.density.name or 'The map'} does not have {wanted.name} symmetry. {found.evidence} "
        f"True copies all reach about the same value, above {LEAST_AGREEMENT:g}. {remedy}"
    )


def _operators(placed: Placed, reach: float) -> np.ndarray:
    symmetry = placed.symmetry
    if symmetry.family != "H":
        return placed.operators()
    steps = math.ceil(reach / symmetry.rise)
    if (2 * steps + 1) * symmetry.order > _MOST_HELICAL_COPIES:
        raise InputError(
            f"{symmetry.name} needs over {_MOST_HELICAL_COPIES:,} copies to surround this model. "
            "Check that the rise is in ångströms, and give a model of one subunit."
        )
    return placed.operators(steps)
