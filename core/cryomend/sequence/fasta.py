"""Protein sequences in FASTA format, or bare."""

import re

from cryomend.errors import InputError
from cryomend.files import PathLike, read_text

_LARGEST_FILE = 1 << 22  # far more than the sequences of any assembly


def read_fasta(path: PathLike, gaps: bool = False) -> list[tuple[str, str]]:
    """Each record's name and upper-case letters. With `gaps`, an alignment's gaps are kept, as "-"."""
    return parse_fasta(read_text(path, _LARGEST_FILE), str(path), gaps)


def parse_fasta(text: str, source: str = "The sequence", gaps: bool = False) -> list[tuple[str, str]]:
    records: list[tuple[str, list[str]]] = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line.startswith(">"):
            records.append((line[1:].strip(), []))
        elif line and not line.startswith((";", "#")):
            letters = re.sub(r"\(\w{1,5}\)", "X", line)  # the PDB spells out a modified residue, as (MSE)
            letters = re.sub(r"[\s0-9]", "", letters).replace(".", "-")  # database pages number their lines
            if wrong := re.search(r"[^A-Za-z*:/-]", letters):
                raise InputError(
                    f"{source}, line {number}: {wrong[0]!r} is not an amino acid. Give one-letter codes, as in FASTA."
                )
            if not records:
                records.append(("", []))
            records[-1][1].append(letters.upper() if gaps else letters.upper().replace("-", ""))
    if len(records) > 1 and not records[0][0] and not text.lstrip().startswith((">", ";", "#")):
        raise InputError(f"{source} has text before its first '>' line. Delete it, or give it a '>' line.")

    sequences = []
    for name, lines in records:
        for chain in re.split("[:/]", "".join(lines)):  # as ColabFold and Modeller join the chains of a complex
            if "*" in (chain := chain.rstrip("*")):
                raise InputError(f"{source} has a stop (*) inside the sequence '{name}'. Delete it or what follows.")
            if chain:
                sequences.append((name, chain))
    if not sequences:
        raise InputError(f"{source} holds no sequence. Give one-letter codes in FASTA format.")
    return sequences
