"""The restraint dictionary of any residue or link: from the user's files, then $CLIBD_MON, then the bundled library."""

import io
import json
import math
import os
import zipfile
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from cryomend.errors import InputError
from cryomend.files import read_text
from cryomend.library.amino_acids import NAMES
from cryomend.library.restraint_cif import Dictionary, LinkSide, LinkType, Monomer, Term, parse_dictionary
from cryomend.library.tables import resource_path
from cryomend.model.names import STANDARD_RESIDUES


class MonomerLibrary:
    def __init__(self, own: Dictionary, folder: str) -> None:
        self.own = own
        self._folder = folder
        self._monomers: dict[str, Monomer | None] = {k: v for k, v in own.monomers.items() if k not in NAMES}
        links, modifications = _bundled_links()
        self.links = own.links | {name: link for name, link in links.items() if name not in own.links}
        self.modifications = modifications | own.modifications
        self._by_atoms: dict[tuple[str, ...], list[str]] = {}
        for name, link in self.links.items():
            bonds = [term for term in link.terms if term.kind == "bond"]
            if len(bonds) == 1:
                self._by_atoms.setdefault(tuple(atom[2:] for atom in sorted(bonds[0].atoms)), []).append(name)

    def monomer(self, name: str) -> Monomer | None:
        if name not in self._monomers:
            self._monomers[name] = self._installed(name) or _bundled_monomer(name)
        return self._monomers[name]

    def links_between(self, first: str, first_atom: str, second: str, second_atom: str) -> list[str]:
        """The links that bond these atoms of these monomers in this order. Those that name the monomers come first."""
        names = [
            name
            for name in self._by_atoms.get((first_atom, second_atom), ())
            if all(map(self._suits, self.links[name].sides, (first, second)))
        ]
        return sorted(names, key=lambda name: sum(not side.monomer for side in self.links[name].sides))

    def _suits(self, side: LinkSide, name: str) -> bool:
        if side.monomer:
            return side.monomer == name
        monomer = self.monomer(name)
        return monomer is not None and monomer.group == side.group

    def _installed(self, name: str) -> Monomer | None:
        # Side chains are built, and polymers linked, with the bundled geometry, so that is never replaced.
        if not self._folder or name in STANDARD_RESIDUES or not name.isalnum():
            return None
        for stem in (name, f"{name}_{name}"):  # the library doubles the names that Windows reserves, such as CON
            path = Path(self._folder, name[0].lower(), f"{stem}.cif")
            if path.is_file():
                return _parsed(str(path), read_text(path)).monomers.get(name)
        return None


def monomer_library(restraint_files: tuple[str, ...] = ()) -> MonomerLibrary:
    """Cached by the files' contents, so that an edit to one is noticed."""
    texts = tuple((str(path), read_text(path)) for path in restraint_files)
    return _library(texts, os.environ.get("CLIBD_MON", ""))


@lru_cache(maxsize=8)
def _library(texts: tuple[tuple[str, str], ...], folder: str) -> MonomerLibrary:
    own = Dictionary()
    for path, text in texts:
        found = _parsed(path, text)
        if not any(term.kind == "bond" for _, term in found.terms()):
            raise InputError(
                f"{path} holds no bond lengths. Give a restraint dictionary, such as AceDRG, eLBOW or Grade writes."
            )
        own.monomers |= found.monomers
        own.links |= found.links
        own.modifications |= found.modifications
    return MonomerLibrary(own, folder)


def _parsed(path: str, text: str) -> Dictionary:
    try:
        found = parse_dictionary(text)
    except (ValueError, RuntimeError, OverflowError) as error:
        raise InputError(f"{path} is not a restraint dictionary in CIF format: {error}") from error
    except KeyError as error:
        raise InputError(f"{path} is not a whole restraint dictionary: a row has no {error}.") from error
    for name, term in found.terms():
        if not math.isfinite(term.value + term.sigma) or (term.kind == "bond" and not 0.5 < term.value < 4):
            where = f"the {term.kind} {' '.join(term.atoms)} of {name}"
            raise InputError(f"{path} gives {term.value:g} ± {term.sigma:g} for {where}. Correct that line.")
    return found


@cache
def _archive() -> zipfile.ZipFile:
    """Opened once, since reading its index takes longer than reading a monomer."""
    return zipfile.ZipFile(io.BytesIO(resource_path("monomers.zip").read_bytes()))


def _bundled(member: str) -> Any:
    return json.loads(_archive().read(member)) if member in _archive().namelist() else None


def _terms(rows: list) -> tuple[Term, ...]:
    return tuple(Term(kind, tuple(atoms), *rest) for kind, atoms, *rest in rows)


@cache
def _bundled_monomer(name: str) -> Monomer | None:
    stored = _bundled(f"monomers/{name}.json")
    return Monomer(stored[0], _terms(stored[1])) if stored else None


@cache
def _bundled_links() -> tuple[dict[str, LinkType], dict[str, tuple[Term, ...]]]:
    links, modifications = _bundled("links.json")
    return (
        {name: LinkType(tuple(LinkSide(*s) for s in sides), _terms(terms)) for name, (sides, terms) in links.items()},
        {name: _terms(terms) for name, terms in modifications.items()},
    )
