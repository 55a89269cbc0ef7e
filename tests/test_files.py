import errno
import gzip
import os
import subprocess
import sys

import pytest

from cryomend.errors import InputError
from cryomend.files import atomic_path, check_output, read_text, write_text


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "a.txt.BZ2"])
def test_text_survives_compression(tmp_path, name):
    write_text(tmp_path / name, "3.2 Å\n")
    assert read_text(tmp_path / name) == "3.2 Å\n"
    assert list(tmp_path.iterdir()) == [tmp_path / name]


def test_marks_and_line_ends_are_removed(tmp_path):
    (tmp_path / "a").write_bytes(b"\xef\xbb\xbfone\r\ntwo\rthree")
    assert read_text(tmp_path / "a") == "one\ntwo\nthree"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("ATOM".encode("utf-16"), "not UTF-8"),
        (gzip.compress(b"ATOM" * 999)[:-9], "truncated"),
        (gzip.compress(b"A" * (3 << 20)), "limit of 1 MB"),
        (b"A" * (2 << 20), "limit of 1 MB"),
    ],
    ids=["utf-16", "cut gzip", "expands", "large"],
)
def test_unreadable_text_names_its_cause(tmp_path, data, cause):
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_text(tmp_path / "a", limit=1 << 20)


def test_missing_files_and_folders_are_named(tmp_path):
    with pytest.raises(InputError, match="absent.pdb does not exist"):
        read_text(tmp_path / "absent.pdb")
    with pytest.raises(InputError, match="is a folder"):
        read_text(tmp_path)
    with pytest.raises(InputError, match="is a folder"):
        check_output(tmp_path)
    with pytest.raises(InputError, match="folder .*absent does not exist"):
        check_output(tmp_path / "absent" / "out.cif")


def test_an_input_is_known_under_any_name(tmp_path):
    source = tmp_path / "in.pdb"
    source.write_text("kept")
    (tmp_path / "other.pdb").hardlink_to(source)
    (tmp_path / "folder").mkdir()
    for alias in (source, tmp_path / "folder" / ".." / "in.pdb", tmp_path / "other.pdb"):
        with pytest.raises(InputError, match="one of the inputs"):
            check_output(alias, [source])


def test_a_full_disk_leaves_the_earlier_output(tmp_path):
    out = tmp_path / "out.cif"
    out.write_text("earlier")
    with pytest.raises(InputError, match="No space left"), atomic_path(out) as temporary:
        temporary.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert out.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [out]


def test_death_while_writing_leaves_the_earlier_output(tmp_path):
    out = tmp_path / "out.cif"
    out.write_text("earlier")
    script = (
        "import os, sys, cryomend.files as f\nwith f.atomic_path(sys.argv[1]) as p: p.write_text('half'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, out], check=False).returncode == 9
    assert out.read_text() == "earlier"


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links and permission bits")
def test_rewriting_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "private.cif", tmp_path / "link.cif"
    target.write_text("earlier")
    target.chmod(0o600)
    link.symlink_to(target)
    write_text(link, "new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o600)
