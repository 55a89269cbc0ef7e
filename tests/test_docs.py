"""The manual's examples are run, and its commands and links are checked."""

import inspect
import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import cryomend
from cryomend.cli import main as cli
from cryomend.sequence.alignment import letters_of
from map_files import save_map, start_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "[a-z]*")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("cryomend ")]


@pytest.fixture
def example_folder(files, protein, density, plddt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files.half_a.rename("half1.mrc")
    files.half_b.rename("half2.mrc")
    save_map(tmp_path / "one_angstrom.mrc", density.values, 1.0, start=start_of(density))
    cryomend.write_model(protein.keep_residues((protein.number < 30) | (protein.number > 33)), "partial.pdb")
    cryomend.write_model(replace(protein, b=plddt), "predicted.pdb")
    Path("pae.json").write_text(json.dumps({"pae": np.full((52, 52), 3).tolist()}))
    Path("target.fasta").write_text(f">target\n{letters_of(protein.residue_name)}\n")


def test_the_common_tasks_work(example_folder, capsys):
    examples = commands(ROOT / "docs/tasks.md")
    assert len(examples) > 8
    for arguments in examples:
        assert cli.main(arguments) == 0, capsys.readouterr().err
        for option in {"--out", "--json", "--report", "--ensemble"} & set(arguments):
            assert Path(arguments[arguments.index(option) + 1]).exists()
    assert not list(Path().glob("*.checkpoints"))
    assert cryomend.read_model("whole.cif").residue_count == cryomend.read_model("built.cif").residue_count == 52


def test_the_building_examples_work(example_folder, capsys):
    for arguments in commands(ROOT / "docs/building.md"):
        assert cli.main([*arguments, "--effort", "quick"]) == 0, capsys.readouterr().err
    assert [cryomend.read_model(f"{name}.cif").residue_count > 48 for name in ("built", "assembled", "extended")] == [
        True
    ] * 3


def test_the_python_examples_work(example_folder, capsys):
    exec("".join(blocks(ROOT / "docs/python.md", "python")), {})
    assert capsys.readouterr().out.endswith("Stopped.\n")
    assert cryomend.read_model("refined.cif").atom_count == 408


def test_every_command_shown_reaches_its_job(monkeypatch):
    def bind(job, options):
        inspect.signature(getattr(cryomend, job)).bind(**options)

    monkeypatch.setattr(cli, "_run", bind)
    jobs = set(cli.command_names()) - {"doctor"}
    shown = [arguments for page in PAGES for arguments in commands(page) if arguments and arguments[0] in jobs]
    assert shown
    for arguments in shown:
        assert cli.main(arguments, cli.Desktop(lambda: 0, lambda: None)) == 0, arguments


def test_every_option_is_in_the_reference():
    page = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    for name, command in cli.app.commands.items():
        assert f"`cryomend {name}" in page
        for option in (option for parameter in command.params for option in parameter.opts if option[0] == "-"):
            assert re.search(rf"{option}[ `]", page), option


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []
