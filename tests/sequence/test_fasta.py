import pytest

from cryomend.errors import InputError
from cryomend.sequence.fasta import parse_fasta, read_fasta


@pytest.mark.parametrize(
    "text",
    [
        ">one\nMKVLAG\n>two\nGGH\n",
        "\ufeff>one\r\nmkv\r\nlag*\r\n\r\n>two\r\nggh*",
        "; a comment\n> one\n  1 MKV LAG\n>two\nG-GH\n",
        "MKVLAG:GGH",
    ],
)
def test_spellings_give_the_same_sequences(tmp_path, text):
    (tmp_path / "a.fasta").write_bytes(text.encode())
    assert [letters for _, letters in read_fasta(tmp_path / "a.fasta")] == ["MKVLAG", "GGH"]


def test_alignments_keep_their_gaps():
    assert parse_fasta(">a b\nM-K.v\n", gaps=True) == [("a b", "M-K-V")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no sequence"),
        (">a\n", "no sequence"),
        (">a\nMK?", "line 2"),
        ("MK*V", "stop"),
        ("Title\n>a\nMK", "before"),
    ],
)
def test_bad_sequences(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_fasta(text)
