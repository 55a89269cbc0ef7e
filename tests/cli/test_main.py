import inspect
import json
import os
import subprocess
import sys
from typing import get_args

import pytest

import cryomend
from cryomend.cli.main import Desktop, app, main
from cryomend.engine.settings import Effort
from cryomend.validation.findings import Depth


def run(capsys, *arguments):
    code = main([str(argument) for argument in arguments])
    return code, *capsys.readouterr()


def test_a_job_prints_a_summary_and_writes_its_files(files, tmp_path, capsys):
    out, scores = tmp_path / "out.cif", tmp_path / "scores.json"
    code, printed, _ = run(
        capsys, "fit-b", files.model, "--half-maps", files.half_a, files.half_b, "-r", 3.5, "-o", out, "--json", scores
    )
    assert code == 0 and f"Wrote {out}" in printed and "test map" in printed
    record = json.loads(scores.read_text())
    assert f"{record['cc_mask']:.3f}" in printed and 0.8 < record["fsc_average"] < 1
    first = record["residues"][0]
    assert (first["chain"], first["number"], first["name"]) == ("A", "2", "GLY")
    assert 0 < first["cc"] <= 1 and 0 <= first["error_probability"] <= 1
    assert cryomend.read_model(out).atom_count == 408


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("absent.pdb map.mrc -r 3.5 -o out.cif", "absent.pdb does not exist"),
        ("map.mrc model.pdb -r 3.5 -o out.cif", "model first"),
        ("model.pdb -r 3.5 -o out.cif", "No map"),
        ("model.pdb map.mrc -o out.cif", "No resolution"),
        ("model.pdb map.mrc -r 3.5 -o model.pdb", "one of the inputs"),
        ("model.pdb map.mrc -r 3.5 -o out.cif --json map.mrc", "one of the inputs"),
        ("model.pdb map.mrc -r 3.5 -o out.cif --json target.fasta --sequence target.fasta", "one of the inputs"),
        ("model.pdb map.mrc -r 3.5 -o out.cif --json out.cif", "Two outputs"),
        ("model.pdb map.mrc -r 3.5 -o absent/out.cif", "does not exist"),
        ("model.pdb map.mrc -r 3.5 -o out.txt", ".cif or .pdb"),
        ("model.pdb map.mrc -r 3.5 -o out.cif --ensemble map.mrc", "is a file"),
        ("model.pdb map.mrc -r 3.5 -o out.cif --select Z", "has only A"),
        ("model.pdb map.mrc -r 3.5 -o out.cif --threads 0", "0 threads"),
        ("model.pdb map.mrc -r 3.5 -o out.cif --symmetry Q5", "Q5"),
        ("model.pdb map.mrc -r 3.5 -o out.cif --full-map-pass", "--half-maps"),
        ("model.pdb map.mrc -r 3.5 -o out.cif --test-map map.mrc", "the same map"),
        ("model.pdb map.mrc -r 3.5 -o out.cif --voxel-size 0.6", "--voxel-size 1.09"),
    ],
)
def test_bad_input_gets_one_message_and_harms_nothing(files, tmp_path, monkeypatch, capsys, change, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "target.fasta").write_text("GIAVSDDCVQKFNELKLGHQHRYVTFKMNASNTEVVVEHVGGPNATYEDFKS")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    code, printed, errors = run(capsys, "refine", *change.split())
    (message,) = (line for line in errors.splitlines() if line.startswith("cryomend: "))
    assert (code, printed) == (2, "") and cause in message
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_help_imports_nothing_heavy():
    script = "import sys; from cryomend_app.launch import main; main(); print(*sys.modules)"
    printed = subprocess.run(
        [sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True
    ).stdout
    assert "refine" in printed
    assert not {"numpy", "numba", "gemmi", "PyQt6", "scipy"} & set(printed.splitlines()[-1].split())


def test_a_first_run_says_that_it_compiles_and_needs_no_display_or_unicode(files, tmp_path):
    script = (
        "import numba; from cryomend.cli.display import shown_progress\n"
        "with shown_progress() as progress: progress.report('Working', 0.5); numba.njit(lambda: 1)()\n"
        "import sys; from cryomend_app.launch import main; code = main()\n"
        "assert 'PyQt6' not in sys.modules; sys.exit(code)"
    )
    environment = {name: value for name, value in os.environ.items() if name != "DISPLAY"} | {
        "PYTHONIOENCODING": "ascii"
    }
    command = [sys.executable, "-c", script, "fit-b", files.model, files.map, "-r", "2", "-o", tmp_path / "out.cif"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=True)
    assert done.stderr.startswith(" 50%  Working\nCompiling for this computer")
    assert "holds nothing past 2.19 ?" in done.stdout


def test_demo_without_a_folder_opens_the_window():
    assert main(["demo"], Desktop(open_demo=lambda: 7, find_problem=lambda: None)) == 7


@pytest.mark.parametrize("name", ["refine", "validate", "dock", "complete", "register", "fit-b", "demo"])
def test_a_command_has_its_job_s_parameters_and_defaults(name):
    parameters = dict(inspect.signature(getattr(cryomend, name.replace("-", "_"))).parameters)
    options = {option.name: option for option in app.commands[name].params}
    assert options.keys() == parameters.keys() - {"progress", "validate"}
    for option in options.keys() & {"effort", "depth", "seed", "copies"}:
        assert options[option].default == parameters[option].default
    for option in options.keys() & {"effort", "depth"}:
        assert tuple(options[option].type.choices) == get_args({"effort": Effort, "depth": Depth}[option])


@pytest.mark.parametrize(
    ("words", "cause"),
    [("refine a b", "--out"), ("refine a b -o c -r fine", "--resolution"), ("validate a b --depth full", "quick")],
)
def test_a_mistyped_command_is_bad_input(capsys, words, cause):
    code, printed, errors = run(capsys, *words.split())
    assert (code, printed) == (2, "") and cause in errors.splitlines()[-1]


@pytest.mark.parametrize(
    ("failure", "code"),
    [(KeyboardInterrupt, 130), (cryomend.Cancelled, 130), (MemoryError, 1), (cryomend.CryomendError, 1)],
)
def test_other_failures_have_their_own_exit_codes(monkeypatch, failure, code):
    def fail(*_):
        raise failure

    monkeypatch.setattr("cryomend.cli.main._run", fail)
    assert main(["validate", "model.pdb", "map.mrc"]) == code
