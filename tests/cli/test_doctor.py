from cryomend.cli.doctor import TABLES
from cryomend.cli.main import Desktop, main
from cryomend.library import demo, tables  # noqa: F401 (demo must be imported before its folder is replaced)


def doctor(capsys, problem=None):
    code = main(["doctor"], Desktop(open_demo=lambda: 0, find_problem=lambda: problem))
    return code, [line for line in capsys.readouterr().out.splitlines() if line.startswith("PROBLEM")]


def test_a_sound_installation_passes(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("CRYOMEND_CACHE", str(tmp_path))
    assert doctor(capsys) == (0, [])


def test_each_problem_comes_with_its_remedy(capsys, monkeypatch, tmp_path):
    (tmp_path / "fragments.npz").write_text("a pointer to the real file")
    monkeypatch.setenv("CRYOMEND_CACHE", str(tmp_path / "fragments.npz"))
    monkeypatch.setattr(tables, "resource_path", lambda name: tmp_path / name)
    code, (data, cache, window) = doctor(capsys, "No OpenGL.")
    assert code == 1
    assert "fragments.npz is missing or damaged" in data and "Install cryomend again" in data
    assert "Set CRYOMEND_CACHE" in cache
    assert "No OpenGL." in window


def test_every_bundled_table_is_examined():
    assert set(TABLES) == {path.name for path in tables.resource_path("").iterdir() if path.suffix in (".npz", ".zip")}
