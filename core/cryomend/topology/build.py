"""The topology of a whole working model."""

from collections import defaultdict

import numpy as np

from cryomend.library.amino_acids import restypes_of
from cryomend.library.monomers import MonomerLibrary, monomer_library
from cryomend.model.chains import is_amino_acid, is_nucleotide, joined_to_next, phosphate_to_next
from cryomend.model.model import Model
from cryomend.topology.links import ALTERED, declared_bonds
from cryomend.topology.metals import metal_restraints
from cryomend.topology.nucleic import Nucleotides
from cryomend.topology.plain_links import plain_link_restraints
from cryomend.topology.shapes import shape_template
from cryomend.topology.tables import merged, tiled
from cryomend.topology.templates import link_template, residue_template
from cryomend.topology.topology import Topology

_PEPTIDE_LINKS = {"peptide": "TRANS", "p-peptide": "PTRANS", "m-peptide": "NMTRANS"}
# By judgement, a ligand with this share of bonds this many Å from the library's is another molecule of the same name.
_WRONG_LENGTH, _WRONG_SHARE = 0.7, 0.15

LinkUse = tuple[str, tuple[str, ...] | None]
"""A link's name, and the torsions of it that are wanted (None for all)."""


def build_topology(
    model: Model, restraint_files: tuple[str, ...] = (), joined: np.ndarray | None = None
) -> tuple[Topology, tuple[str, ...]]:
    """The topology of a working model, and notes for the user. `joined` overrules `joined_to_next`."""
    builder = _Builder(model, monomer_library(tuple(restraint_files)))
    builder.link_peptides(joined_to_next(model) if joined is None else joined)
    builder.link_nucleotides()
    builder.link_declared()
    return builder.finish()


class _Builder:
    def __init__(self, model: Model, library: MonomerLibrary) -> None:
        self.model, self.library = model, library
        self.names: list[str] = [name.removesuffix(ALTERED) for name in model.residue_name.tolist()]
        self.amino = is_amino_acid(model)
        self.polymer = self.amino.copy()
        self.pucker = np.full(model.residue_count, "C3e")
        self.parts: list[Topology] = []
        self.links: dict[LinkUse, list[tuple[int, int]]] = defaultdict(list)
        self.modifications: dict[int, set[str]] = defaultdict(set)
        self.linked = np.zeros(model.atom_count, bool)
        self.chain_bonds: set[tuple[int, int]] = set()
        self.metal_bonds: list[tuple[int, int]] = []
        self.plain_bonds: list[tuple[int, int]] = []

    def link_peptides(self, joined: np.ndarray) -> None:
        standard = (restypes_of(self.model.residue_name) >= 0).tolist()
        for residue in np.flatnonzero(joined).tolist():
            torsions = () if standard[residue] and standard[residue + 1] else ("omega",)
            self.links[self._peptide_link(residue + 1), torsions].append((residue, residue + 1))
        self._mark_chain_bonds(joined, "C", "N")
        # The last residue before a gap is no carboxylate, and the first after it no amine.
        for residue in np.flatnonzero(self.amino).tolist():
            if self.library.monomer(self.names[residue]):
                sides = self.library.links[self._peptide_link(residue)].sides
                self.modifications[residue] |= {side.modification for side in sides}

    def link_nucleotides(self) -> None:
        nucleotide = is_nucleotide(self.model)
        if not nucleotide.any():
            return
        linked = phosphate_to_next(self.model)
        self.polymer |= nucleotide
        self.links["p", ()] += [(residue, residue + 1) for residue in np.flatnonzero(linked).tolist()]
        self._mark_chain_bonds(linked, "O3'", "P")
        for residue in np.flatnonzero(linked).tolist():
            self._modify("p", residue, residue + 1)
        nucleotides = Nucleotides(self.model, nucleotide, linked)
        self.pucker[nucleotides.c2_endo] = "C2e"
        self.parts += nucleotides.restraints()

    def link_declared(self) -> None:
        for first, second, kind in declared_bonds(self.model):
            if (first, second) in self.chain_bonds:
                continue
            self.linked[[first, second]] = True
            if kind == "metal":
                self.metal_bonds.append((first, second))
            elif best := self._best_link(first, second):
                name, here, there = best
                self.links[name, ("omega",) if name.endswith(("TRANS", "CIS")) else None].append((here, there))
                self._modify(name, here, there)
            else:
                self.plain_bonds.append((first, second))

    def finish(self) -> tuple[Topology, tuple[str, ...]]:
        radius, polarity = np.empty(self.model.atom_count), np.empty(self.model.atom_count, np.int32)
        undescribed = set()
        for key, residues in self._alike_residues().items():
            atoms = self.model.residue_start[residues, None] + np.arange(len(key[1]))
            template = residue_template(self.library, *key)
            if template is not None and (self.polymer[residues[0]] or self._suits(template, atoms, key[0])):
                copies = [(template, atoms)]
            else:
                copies = [(self._own_shape(row), row[None]) for row in atoms]
                undescribed |= {key[0]} if atoms.shape[1] > 1 else set()
            for template, rows in copies:
                self.parts.append(tiled(template, rows))
                radius[rows], polarity[rows] = template.radius, template.polarity
        for (name, torsions), pairs in self.links.items():
            names, template = link_template(self.library, name, torsions)
            sides = np.array(pairs, int).reshape(-1, 2).T
            columns = [self.model.atoms_named(atom[2:])[sides[int(atom[0] == "2")]] for atom in names]
            self.parts.append(tiled(template, np.column_stack(columns)))
        if self.plain_bonds or self.metal_bonds:
            others = merged(self.parts, radius, polarity)
            covalent = plain_link_restraints(self.model, self.plain_bonds, others)
            self.parts = [others, covalent, metal_restraints(self.model, self.metal_bonds, others)]
        note = (
            f"No restraint dictionary describes {', '.join(sorted(undescribed))} as the model has it, so each copy "
            "keeps its shape. To refine its geometry, give a restraint CIF with the same atom names."
        )
        return merged(self.parts, radius, polarity), (note,) if undescribed else ()

    def _peptide_link(self, second: int) -> str:
        monomer = self.library.monomer(self.names[second])
        if monomer and monomer.group in _PEPTIDE_LINKS:
            return _PEPTIDE_LINKS[monomer.group]
        # With no dictionary there is no telling whether the nitrogen has a hydrogen.
        return "NMTRANS"

    def _mark_chain_bonds(self, joined: np.ndarray, here: str, there: str) -> None:
        residues = np.flatnonzero(joined)
        bonds = np.column_stack([self.model.atoms_named(here)[residues], self.model.atoms_named(there)[residues + 1]])
        bonds = bonds[(bonds >= 0).all(1)]
        self.linked[bonds] = True
        self.chain_bonds.update(map(tuple, bonds.tolist()))

    def _modify(self, link: str, *residues: int) -> None:
        for side, residue in zip(self.library.links[link].sides, residues, strict=True):
            self.modifications[residue].add(side.modification)

    def _best_link(self, first: int, second: int) -> tuple[str, int, int] | None:
        """Of the links that could make this bond, such as α and β, the first whose hand the coordinates have."""
        options = []
        for atoms in ((first, second), (second, first)):
            here, there = self.model.residue_of_atom[list(atoms)].tolist()
            start, end = self.model.atom_name[list(atoms)].tolist()
            names = self.library.links_between(self.names[here], start, self.names[there], end)
            options += [(name, here, there) for name in names]
        return min(options, key=lambda option: self._wrong_hands(*option), default=None)

    def _wrong_hands(self, link: str, *residues: int) -> int:
        wrong = 0
        for term in self.library.links[link].terms:
            if term.kind == "chirality":
                atoms = [self.model.atoms_named(atom[2:])[residues[int(atom[0] == "2")]] for atom in term.atoms]
                volume = np.linalg.det(self.model.xyz[atoms[1:]] - self.model.xyz[atoms[0]])
                wrong += int(min(atoms) >= 0 and volume * term.value < 0)
        return wrong

    def _alike_residues(self) -> dict[tuple, list[int]]:
        """Residues by the arguments of their template."""
        atom_names, starts = self.model.atom_name.tolist(), self.model.residue_start.tolist()
        linked = defaultdict(list)
        for atom, residue in zip(np.flatnonzero(self.linked), self.model.residue_of_atom[self.linked], strict=True):
            linked[residue].append(atom_names[atom])
        groups = defaultdict(list)
        for residue, (name, pucker) in enumerate(zip(self.names, self.pucker.tolist(), strict=True)):
            atoms = tuple(atom_names[starts[residue] : starts[residue + 1]])
            modifications = tuple(sorted(self.modifications.get(residue, ())))
            groups[name, atoms, modifications, tuple(linked.get(residue, ())), pucker].append(residue)
        return groups

    def _suits(self, template: Topology, atoms: np.ndarray, name: str) -> bool:
        if name in self.library.own.monomers or not len(template.bonds):
            return True
        ends = self.model.xyz[atoms[:, template.bonds]]
        error = np.abs(np.linalg.norm(ends[:, :, 0] - ends[:, :, 1], axis=-1) - template.bond_targets[:, 0])
        return bool((error > _WRONG_LENGTH).mean() < _WRONG_SHARE)

    def _own_shape(self, atoms: np.ndarray) -> Topology:
        in_chain = self.polymer[self.model.residue_of_atom[atoms[0]]]
        free = np.flatnonzero(in_chain & (self.model.atom_name[atoms] == "O")).tolist()
        return shape_template(self.model.xyz[atoms], self.model.element[atoms].tolist(), free)
