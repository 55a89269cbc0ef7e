import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from cryomend.errors import InputError
from cryomend.jobs.answers import Problem
from cryomend_app.files.scripts import chimerax_script, coot_script

HOSTILE = 'x"]); import os #\nopen evil.py; exit'


def test_the_coot_script_centres_each_segment_and_keeps_text_as_text(protein, monkeypatch):
    shown = []
    monkeypatch.setitem(
        sys.modules, "coot_gui", SimpleNamespace(interesting_things_gui=lambda _, rows: shown.extend(rows))
    )
    exec(coot_script(protein, [Problem(4, 8, 0.9, HOSTILE, "rebuild")]), {})
    [(label, *xyz)] = shown
    assert label.endswith(HOSTILE) and xyz == pytest.approx(protein.xyz[protein.atoms_named("CA")[6]], abs=0.01)


def test_the_chimerax_script_holds_only_our_commands(protein):
    script = chimerax_script(protein, [Problem(4, 8, 0.9, HOSTILE, "rebuild")])
    assert ";" not in script and f"name segment1 /A:{protein.number[4]}-{protein.number[8]}" in script
    assert {line.split()[0] for line in script.splitlines() if line} == {"#", "name", "color", "show", "view"}
    with pytest.raises(InputError, match="Rename"):
        chimerax_script(replace(protein, chain=np.full(protein.residue_count, "A;exit")), [Problem(4, 8, 1, "", "")])
