"""A dictionary's terms as a graph of the atoms that a residue really has."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from cryomend.library.restraint_cif import Term
from cryomend.model.names import HYDROGENS

_SINGLE_BOND = 1.5  # Å
TETRAHEDRAL = math.radians(109.5)
STRAIGHT = math.radians(160)
"""By judgement, an angle wider than this defines no plane."""


class ResidueGraph:
    """Atoms are numbered by their place in `names`. Terms that need any other atom are left out."""

    def __init__(self, terms: Sequence[Term], names: Sequence[str]) -> None:
        self.names = names
        number = {name: index for index, name in enumerate(names)}
        elements = {term.atoms[0]: term.label for term in terms if term.kind == "atom"}
        self.elements = [elements.get(name, "") for name in names]
        self.terms: dict[str, list[tuple[tuple[int, ...], Term]]] = defaultdict(list)
        self.hydrogen_count: Counter[int] = Counter()
        self.absent_neighbours: Counter[int] = Counter()
        for term in terms:
            if all(atom in number for atom in term.atoms):
                self.terms[term.kind].append((tuple(number[atom] for atom in term.atoms), term))
            elif term.kind == "bond":
                for here, there in (term.atoms, term.atoms[::-1]):
                    if here in number and there in elements:
                        counter = self.hydrogen_count if elements[there] in HYDROGENS else self.absent_neighbours
                        counter[number[here]] += 1
        self.lengths = {pair: term.value for atoms, term in self.terms["bond"] for pair in (atoms, atoms[::-1])}
        self.angles = {
            triple: math.radians(term.value) for atoms, term in self.terms["angle"] for triple in (atoms, atoms[::-1])
        }
        self.neighbours: dict[int, list[int]] = defaultdict(list)
        # A link lists only the new bond; its angles imply the others.
        for first, second in sorted({*self.lengths, *(p for a in self.angles for p in (a[:2], a[1::-1]))}):
            self.neighbours[first].append(second)

    def length(self, first: int, second: int) -> float:
        return self.lengths.get((first, second), _SINGLE_BOND)

    def angle(self, first: int, vertex: int, last: int) -> float:
        return self.angles.get((first, vertex, last), TETRAHEDRAL)

    def in_small_ring(self, atom: int) -> bool:
        paths = [[atom]]
        for _ in range(5):
            paths = [[*path, step] for path in paths for step in self.neighbours[path[-1]] if step not in path]
            if any(len(path) > 4 and atom in self.neighbours[path[-1]] for path in paths):
                return True
        return False

    def forget_hands_of_twins(self) -> None:
        """Files name two methyls on one carbon, or the free oxygens of a phosphate, in either order."""

        def has_twins(centre: int) -> bool:
            ends = [self.elements[atom] for atom in self.neighbours[centre] if len(self.neighbours[atom]) == 1]
            return len(set(ends)) < len(ends)

        self.terms["chirality"] = [(atoms, term) for atoms, term in self.terms["chirality"] if not has_twins(atoms[0])]

    def improper(self, centre: int, first: int, second: int, third: int, sign: float) -> float:
        """The dihedral first-second-centre-third that the angles give when the chiral volume has this sign."""
        a, b, across = (self.angle(i, centre, j) for i, j in ((first, second), (second, third), (first, third)))
        cosine = (math.cos(across) - math.cos(a) * math.cos(b)) / max(math.sin(a) * math.sin(b), 1e-6)
        return sign * math.acos(max(-1.0, min(1.0, cosine)))
