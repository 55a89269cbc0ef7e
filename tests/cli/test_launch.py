import sys
from types import SimpleNamespace

import pytest

from cryomend_app.launch import main


@pytest.fixture
def launch(monkeypatch, tmp_path):
    """Runs the `cryomend` command, and returns its exit code and what it asked the window to open."""
    monkeypatch.chdir(tmp_path)

    def launch(*arguments):
        opened = []
        window = SimpleNamespace(run=lambda files, demo: opened.append(([str(path) for path in files], demo)) or 0)
        monkeypatch.setitem(sys.modules, "cryomend_app.window", window)
        monkeypatch.setattr(sys, "argv", ["cryomend", *arguments])
        return main(), opened

    return launch


def test_files_and_the_demo_open_the_window(launch, files, tmp_path):
    (tmp_path / "demo").mkdir()
    assert launch() == (0, [([], False)])
    assert launch("model.pdb", "map.mrc") == (0, [(["model.pdb", "map.mrc"], False)])
    assert launch("demo") == (0, [([], True)])


def test_mistakes_open_nothing(launch, capsys):
    assert launch("refin", "model.pdb") == (2, [])
    assert "No such command" in capsys.readouterr().err
    assert launch("absent.mrc") == (2, [])
    assert "absent.mrc does not exist" in capsys.readouterr().err
