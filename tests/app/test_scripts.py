import json
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from cryomend.errors import InputError
from cryomend.jobs.answers import Problem
from cryomend_app.files.scripts import chimerax_script, coot_script

HOSTILE = 'x"]); import os #\nopen evil.py; exit'
PROBLEMS = [Problem(4, 8, 0.9, f"{HOSTILE} <b>& 2 Å", "rebuild"), Problem(20, 20, 0.6, "Poor fit", "rebuild")]


def check_buttons(buttons, protein):
    for (label, xyz), problem, middle in zip(buttons, PROBLEMS, (6, 20), strict=True):
        assert label.endswith(problem.reason)
        assert xyz == pytest.approx(protein.xyz[protein.atoms_named("CA")[middle]], abs=0.01)


def test_coot_gets_interesting_places_whose_text_stays_text(protein, monkeypatch):
    read = []
    coot = SimpleNamespace(read_interesting_places_json_file=lambda path: read.append(Path(path).read_text("ascii")))
    monkeypatch.setitem(sys.modules, "coot", coot)
    exec(coot_script(protein, PROBLEMS), {})
    [places] = map(json.loads, read)
    items = places["sections"][0]["items"]
    assert items == places["items"] and {item["position-type"] for item in items} == {"by-coordinates"}
    check_buttons([(ElementTree.fromstring(f"<a>{i['label']}</a>").text, i["position"]) for i in items], protein)


@pytest.mark.parametrize("stub", [{}, {"read_interesting_places_json_file": len, "coot_version": lambda: "1.1.14"}])
def test_an_early_coot_1_gets_a_box_of_buttons(protein, monkeypatch, stub):
    buttons = []
    gui = SimpleNamespace(dialog_box_of_buttons=lambda title, size, rows, close: buttons.extend(rows))
    monkeypatch.setitem(sys.modules, "coot", SimpleNamespace(set_rotation_centre=lambda x, y, z: [x, y, z], **stub))
    monkeypatch.setitem(sys.modules, "coot_gui", gui)
    exec(coot_script(protein, PROBLEMS), {})
    check_buttons([(label, clicked("the button")) for label, clicked in buttons], protein)


def test_the_chimerax_script_holds_only_our_commands(protein):
    script = chimerax_script(protein, [Problem(4, 8, 0.9, HOSTILE, "rebuild")])
    assert ";" not in script and f"name segment1 /A:{protein.number[4]}-{protein.number[8]}" in script
    assert {line.split()[0] for line in script.splitlines() if line} == {"#", "name", "color", "show", "view"}
    with pytest.raises(InputError, match="Rename"):
        chimerax_script(replace(protein, chain=np.full(protein.residue_count, "A;exit")), [Problem(4, 8, 1, "", "")])
