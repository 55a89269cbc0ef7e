import configparser
import os
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import cryomend

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(sys.platform != "linux", reason="desktop entries are Linux's")
def test_the_desktop_entry_starts_the_chosen_command(tmp_path):
    command = tmp_path / "my programs" / "cryomend"
    command.parent.mkdir()
    command.touch(0o755)
    environment = os.environ | {"XDG_DATA_HOME": str(tmp_path)}
    subprocess.run([ROOT / "packaging/linux/install-desktop.sh", command], env=environment, check=True)

    entries = configparser.ConfigParser(interpolation=None)
    entries.read(tmp_path / "applications/cryomend.desktop")
    entry = entries["Desktop Entry"]
    assert shlex.split(entry["Exec"]) == [str(command), "%F"]
    assert (tmp_path / f"icons/hicolor/256x256/apps/{entry['Icon']}.png").read_bytes().startswith(b"\x89PNG")
    declared = {kind.get("type") for kind in ElementTree.parse(tmp_path / "mime/packages/cryomend.xml").getroot()}
    assert declared <= set(entry["MimeType"].split(";"))


def test_the_citation_and_changelog_name_this_version():
    assert f"\nversion: {cryomend.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    assert f"\n## {cryomend.__version__}\n" in (ROOT / "docs/changelog.md").read_text(encoding="utf-8")
