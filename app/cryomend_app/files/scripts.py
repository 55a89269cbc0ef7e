"""The segments to inspect, as scripts for other programs. Text from files and notes never becomes code in them."""

import json
import re
from typing import NamedTuple

from cryomend.errors import InputError
from cryomend.jobs.answers import Problem
from cryomend.model.model import Model

# Coot's own `interesting_things_gui` calls GTK 3, and so fails in every Coot 1.
_SHOW_IN_COOT = """

def show_segments(title, segments):
    import sys

    if sys.version_info[0] == 2:  # Coot 0.9
        return interesting_things_gui(title, segments)
    import html, json, os, tempfile
    import coot

    # The function came in 1.1.14, and has shown something since 1.1.15.
    if not hasattr(coot, "read_interesting_places_json_file") or getattr(coot, "coot_version", str)() == "1.1.14":
        import coot_gui

        buttons = [[row[0], lambda _, xyz=row[1:]: coot.set_rotation_centre(*xyz)] for row in segments]
        return coot_gui.dialog_box_of_buttons(title, [500, 400], buttons, "Close")
    # Coot reads a label as markup.
    items = [
        {"position-type": "by-coordinates", "label": html.escape(row[0], False), "position": row[1:]}
        for row in segments
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "segments.json")
        with open(path, "w") as file:  # sections came in 1.1.16
            json.dump({"title": title, "items": items, "sections": [{"title": "", "items": items}]}, file)
        coot.read_interesting_places_json_file(path)


show_segments("Segments to inspect", segments)
"""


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
        f"segments = [\n{rows}]\n{_SHOW_IN_COOT}"
    )


def _places(model: Model, problems: list[Problem]) -> list[_Place]:
    places = []
    for each in problems:
        chain, text = str(model.chain[each.first]), model.range_label(each.first, each.last)
        middle = model.xyz[model.central_atoms[(each.first + each.last) // 2]].round(2).tolist()
        places.append(_Place(chain, text[len(chain) + 1 :], f"{text} ({each.probability:.0%}): {each.reason}", middle))
    return places
