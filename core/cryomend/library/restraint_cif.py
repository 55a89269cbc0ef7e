"""Restraint dictionaries in the CIF format of the CCP4 monomer library, as plain lists of terms."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gemmi


class Term(NamedTuple):
    """One line of a dictionary. In a link, an atom's name starts with its side, as in "1:C"."""

    kind: str
    """"atom", "bond", "angle", "torsion", "chirality" (the centre first) or "plane" (one term for each atom)."""
    atoms: tuple[str, ...]
    value: float = 0.0
    """Ångströms, degrees, or the sign of a chiral volume (0 for either)."""
    sigma: float = 0.0
    period: int = 0
    label: str = ""
    """An atom's element, or the name of a torsion or plane."""
    action: str = ""
    """In a modification: "add", "change" or "delete"."""


class Monomer(NamedTuple):
    group: str
    """Such as "peptide", "p-peptide", "dna/rna" or "pyranose"."""
    terms: tuple[Term, ...]


class LinkSide(NamedTuple):
    monomer: str
    """Empty where any monomer of the group will do."""
    group: str
    modification: str


class LinkType(NamedTuple):
    sides: tuple[LinkSide, ...]
    terms: tuple[Term, ...]


@dataclass
class Dictionary:
    monomers: dict[str, Monomer] = field(default_factory=dict)
    links: dict[str, LinkType] = field(default_factory=dict)
    modifications: dict[str, tuple[Term, ...]] = field(default_factory=dict)

    def terms(self) -> Iterator[tuple[str, Term]]:
        """Those of the monomers and links, each with its owner's name."""
        for owners in (self.monomers, self.links):
            yield from ((name, term) for name in owners for term in owners[name].terms)


_GROUPS = {"l-peptide": "peptide", "d-peptide": "peptide", "pept": "peptide", "dna": "dna/rna", "rna": "dna/rna"}
_GROUPS |= {"d-pyranose": "pyranose", "l-pyranose": "pyranose"}
_SIGNS = {"pos": 1.0, "neg": -1.0}
Row = dict[str, Any]


def parse_dictionary(text: str) -> Dictionary:
    """Raises ValueError where `text` is not CIF or a value is not a number, and KeyError for a missing column."""
    blocks = list(gemmi.cif.read_string(text, check_level=0))
    # A monomer's own block may add a `_chem_comp` row with no id or no group, as AceDRG's and Grade's do.
    groups = {row.get("id"): _group(row["group"]) for row in _rows(blocks, "_chem_comp.") if "group" in row}
    found = Dictionary()
    for name, terms in _terms(blocks, "comp").items():
        found.monomers[name] = Monomer(groups.get(name, ""), tuple(terms))
    link_terms = _terms(blocks, "link")
    for row in _rows(blocks, "_chem_link."):
        sides = tuple(
            LinkSide(row.get(f"comp_id_{n}", ""), _group(row.get(f"group_comp_{n}")), row.get(f"mod_id_{n}", ""))
            for n in "12"
        )
        found.links[row["id"]] = LinkType(sides, tuple(link_terms.get(row["id"], ())))
    found.modifications = {name: tuple(terms) for name, terms in _terms(blocks, "mod").items()}
    return found


def modified(terms: tuple[Term, ...], changes: tuple[Term, ...]) -> tuple[Term, ...]:
    """`terms` after a modification."""
    by_key = {_key(term): term for term in terms}
    for change in changes:
        key = _key(change)
        has_values = change.sigma > 0 or change.kind == "chirality"
        if change.action == "delete":
            by_key.pop(key, None)
        elif change.action == "add" or (key in by_key and has_values):
            by_key[key] = change
    return tuple(by_key.values())


def _key(term: Term) -> tuple:
    if term.kind == "chirality":
        return term.kind, term.atoms[0]
    variant = term.label if term.kind == "plane" else term.label[:3] if term.label.startswith(("C2e", "C3e")) else ""
    return term.kind, min(term.atoms, term.atoms[::-1]), variant


def _group(name: str | None) -> str:
    return _GROUPS.get((name or "").lower(), (name or "").lower())


def _rows(blocks: list[gemmi.cif.Block], category: str) -> Iterator[Row]:
    """Rows without their null values. A modification's `new_value` columns are named as a monomer's are."""
    for block in blocks:
        columns = block.get_mmcif_category(category)
        names = [name.lower() if name == "new_atom_id" else name.lower().removeprefix("new_") for name in columns]
        for values in zip(*columns.values(), strict=True):
            yield {name: value for name, value in zip(names, values, strict=True) if value}


def _terms(blocks: list[gemmi.cif.Block], owner: str) -> dict[str, list[Term]]:
    found: dict[str, list[Term]] = {}

    def add(row: Row, kind: str, places: tuple[str, ...], column: str = "", **fields: Any) -> None:
        atoms = tuple(_atom(row, place, owner) for place in places)
        if column:
            if column not in row and owner != "mod":  # the PDB's own component files list bonds with no lengths
                return
            fields |= {"value": float(row.get(column, 0)), "sigma": float(row.get(f"{column}_esd", 0))}
        found.setdefault(row[f"{owner}_id"], []).append(Term(kind, atoms, action=row.get("function", ""), **fields))

    prefix = f"_chem_{owner}"
    for row in _rows(blocks, f"{prefix}_atom."):
        add(row, "atom", ("",), label=row.get("type_symbol", "").upper())
    for row in _rows(blocks, f"{prefix}_bond."):
        add(row, "bond", ("_1", "_2"), "value_dist")
    for row in _rows(blocks, f"{prefix}_angle."):
        add(row, "angle", ("_1", "_2", "_3"), "value_angle")
    for row in _rows(blocks, f"{prefix}_tor."):
        period = int(float(row.get("period", 0)))
        add(row, "torsion", ("_1", "_2", "_3", "_4"), "value_angle", period=period, label=row.get("id", ""))
    for row in _rows(blocks, f"{prefix}_chir."):
        sign = _SIGNS.get(row.get("volume_sign", "").lower()[:3], 0.0)
        add(row, "chirality", ("_centre", "_1", "_2", "_3"), value=sign)
    for row in _rows(blocks, f"{prefix}_plane." if owner == "link" else f"{prefix}_plane_atom."):
        add(row, "plane", ("",), label=row["plane_id"])
    return found


def _atom(row: Row, place: str, owner: str) -> str:
    name: str = row.get(f"atom_id{place}") or row.get("new_atom_id") or ""
    return f"{row[f'atom{place}_comp_id']}:{name}" if owner == "link" else name
