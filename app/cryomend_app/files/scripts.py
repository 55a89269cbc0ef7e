"""The segments to inspect, as scripts for other programs. Text from files and notes never becomes code in them."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from cryomend.errors import InputError
from cryomend.jobs.answers import Problem
from cryomend.model.model import Model


class _Place(NamedTuple):
    chain: str
    residues: str
    label: str
    xyz: list[float]


def chimerax_script(model: Model, problems: list[Problem]) -> str:
    """Colours the segments, and makes a named selection and a named view of each."""
    lines = [
        "# Segments to inspect, worst first. Open the model in ChimeraX, then this file.",
        "# Go to one with: view seg1",
    ]
    for number, place in enumerate(_places(model, problems), 1):
        if not re.fullmatch(r"[A-Za-z0-9]+:[A-Za-z0-9-]+", f"{place.chain}:{place.residues}"):
            raise InputError(f"ChimeraX has no way to spell the chain or residues of {place.label!r}. Rename them.")
        spec = f"/{place.chain}:{place.residues}"
        # ChimeraX ends a command at a semicolon as well as at the end of a line.
        remark = re.sub(r"[^\w %:.,()+-]", " ", place.label.replace("Å", "A"), flags=re.ASCII)
        lines += ["", f"# {remark}", f"name segment{number} {spec}", f"color {spec} orange red", f"show {spec} atoms"]
        lines += [f"view {spec}", f"view name seg{number}"]
    return "\n".join([*lines, "", "color byhetero", "view seg1" if problems else "view", ""])


def coot_script(model: Model, problems: list[Problem]) -> str:
    """A list of buttons, each of which centres a segment."""
    rows = "".join(f"    {json.dumps([place.label, *place.xyz])},\n" for place in _places(model, problems))
    return (
        "# Segments to inspect, worst first. Open the model in Coot, then use Calculate > Run Script.\n"
        f"segments = [\n{rows}]\n"
        "try:\n"
        "    from coot_gui import interesting_things_gui\n"
        "except ImportError:\n"
        "    pass  # Coot 0.9 has it built in\n"
        'interesting_things_gui("Segments to inspect", segments)\n'
    )


def _places(model: Model, problems: list[Problem]) -> list[_Place]:
    places = []
    for each in problems:
        chain, text = str(model.chain[each.first]), model.range_label(each.first, each.last)
        middle = model.xyz[model.central_atoms[(each.first + each.last) // 2]].round(2).tolist()
        places.append(_Place(chain, text[len(chain) + 1 :], f"{text} ({each.probability:.0%}): {each.reason}", middle))
    return places
