"""Tracing a map: from its candidates, through a layout of the sequences, to a model and back."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from cryomend.building.tracing import certainty, search
from cryomend.building.tracing.candidates import Terrain, find_candidates, joined, taken
from cryomend.building.tracing.graph import Graph, PairScores
from cryomend.building.tracing.layout import Chain, Layout
from cryomend.building.tracing.templates import bent_on_to
from cryomend.library.residue_network import EXACT, Reading, pose_keys
from cryomend.maps.resample import values_at
from cryomend.maps.target import Target
from cryomend.model.along_chain import runs_of
from cryomend.model.poses import each_moved, moved
from cryomend.progress import Progress

_UNITS = 8
"""With symmetry, candidates are laid out for at most so many units round one."""
_BLANK = np.full(96, -1)
_OF_A_COPY = 0.7  # nats for a residue that lies as in another copy
_HOPEFUL = -0.15  # the mean evidence down to which right chains were found, before refinement
_DONORS = 2
_TRUSTED = 2.0  # in logits
_LIKE_THE_HINT = (2.0, 3.5)  # between `_loose_keys`: up to where a hint counts in full, and at all
_NEW_POSE, _SOME_DENSITY = 1.0, 0.1  # between `pose_keys`, and a `backbone_level`
_OBSTRUCTED = 2.3  # Å from a Cα to an atom of another molecule
_CUT_OFF = 0.2
"""A copy with this share of its residues outside the map is a neighbour of the molecule that the map was cut round."""


class Hint(NamedTuple):
    """Where a model has some residues of a sequence."""

    sequence: int
    places: np.ndarray
    backbone: np.ndarray
    worth: np.ndarray
    """In nats."""


class Tracer:
    def __init__(
        self, terrain: Terrain, target: Target, sequences: Sequence[np.ndarray], seed: int, progress: Progress
    ) -> None:
        self.terrain, self._target, generator = terrain, target, np.random.default_rng(seed)
        found = _with_copies(find_candidates(terrain, target.operators, generator, progress), target.operators)
        self.layout = Layout(Graph(found, target.operators), [*sequences, _BLANK], generator)
        self.blank = len(sequences)
        """The index of the sequence that stands for any."""
        self.cut_off: list[Chain] = []
        """They claim their density, but are not built."""
        self._obstacles, self._hints = np.zeros((0, 3)), list[Hint]()

    def add_poses(self, backbone: np.ndarray, trusted: bool = False) -> np.ndarray:
        """Make nodes of exactly these N, CA, C and O, and return their numbers."""
        graph, reading = self.layout.graph, self.terrain.read(backbone)._replace(backbone=backbone)
        if trusted:
            reading = reading._replace(correctness=np.maximum(reading.correctness, _TRUSTED))
        if len(backbone):
            self.layout.grow(Graph(joined([graph.found, reading]), graph.operators, graph))
            self._block(self._obstacles)
            self._spread(self._hints, graph.count)
        return graph.count + np.arange(len(backbone))

    def avoid(self, atoms: np.ndarray) -> None:
        self._obstacles = np.vstack([self._obstacles, atoms])
        self._block(atoms)

    def _block(self, atoms: np.ndarray) -> None:
        layout, tree = self.layout, KDTree(moved(atoms, self._target.operators).reshape(-1, 3))
        blocked = np.isfinite(tree.query(layout.graph.alpha, distance_upper_bound=_OBSTRUCTED)[0]) & ~layout.fixed
        layout.claims += blocked
        self.vacate(blocked)

    def vacate(self, nodes: np.ndarray) -> None:
        """Take the mask `nodes` out of every chain."""
        for chain in self.layout.chains:
            self.layout.put(chain, np.flatnonzero(np.append(nodes, False)[chain.nodes]), -1)
        self.layout.drop_empty_chains()

    def sweep(self, progress: Progress) -> None:
        self._share_between_copies()
        search.sweep(self.layout, range(self.blank), progress)

    def prune(self, strictly: bool = False) -> None:
        """Drop the chains that any sequence could have made, and mark those that the map's edge cuts.

        A weak chain often proves right once it is refined, so at first only those go that the map speaks against.
        """
        for chain in list(self.layout.chains):
            hopeful = not strictly and certainty.evidence_of(self.layout, chain).mean() > _HOPEFUL
            if not hopeful and not certainty.is_significant(self.layout, chain):
                self.layout.remove(chain)
        self.cut_off = self._cut_off_copies()

    def positions(self) -> np.ndarray:
        """The Cα of each placed residue, with its sequence and place as further coordinates that keep others apart."""
        alpha = self.layout.graph.alpha
        rows = [
            np.c_[alpha[c.nodes[c.places]], 10 * c.places, np.full(len(c.places), 10 * c.sequence)]
            for c in self.layout.chains
        ]
        return np.vstack([np.zeros((0, 5)), *rows])

    def trace_unknown(self) -> None:
        """Clear backbone that no sequence has claimed."""
        while search.seed_chains(self.layout, [self.blank], certainty.SHOWN):
            pass

    def bent(self, chain: Chain, places: np.ndarray, centres: np.ndarray) -> np.ndarray | None:
        """Poses that take the residues of another model of a chain on to it. Those with no place have -1."""
        anchors = np.flatnonzero((places >= 0) & (chain.nodes[places] >= 0))
        return bent_on_to(centres, anchors, self.layout.graph.alpha[chain.nodes[places[anchors]]])

    def hint(self, hints: Sequence[Hint]) -> None:
        if not hints:
            return
        backbone = np.concatenate([hint.backbone for hint in hints])
        known = KDTree(pose_keys(self.layout.graph.found.backbone))
        new = backbone[np.isinf(known.query(pose_keys(backbone), distance_upper_bound=_NEW_POSE)[0])]
        new = new[values_at(self.terrain.level, new[:, 1]) > _SOME_DENSITY]
        self.add_poses(np.concatenate([new, self.terrain.read(new).backbone]))
        self._hints += hints
        self._spread(hints)

    def _spread(self, hints: Sequence[Hint], first_node: int = 0) -> None:
        """To every node from `first_node` on that lies about as a hint does."""
        if not hints:
            return
        layout, tree = self.layout, KDTree(_loose_keys(self.layout.graph.found.backbone[first_node:]))
        for sequence in {hint.sequence for hint in hints}:
            own, old = [hint[1:] for hint in hints if hint.sequence == sequence], layout.hints[sequence]
            places, backbone, worth = map(np.concatenate, zip(*own, strict=True))
            near = KDTree(_loose_keys(backbone)).sparse_distance_matrix(tree, _LIKE_THE_HINT[1], output_type="ndarray")
            layout.hints[sequence] = PairScores(
                np.append(old.rows, places[near["i"]]),
                np.append(old.columns, first_node + near["j"]),
                np.append(old.scores, worth[near["i"]] * np.interp(near["v"], _LIKE_THE_HINT, (1, 0))),
            )

    def _share_between_copies(self) -> None:
        """The surest copies of each sequence tell the others where to look."""
        hints = []
        for sequence in range(self.blank):
            if len(copies := self.copies(sequence)) > 1:
                for donor in copies[:_DONORS]:
                    places = donor.places[certainty.certain(self.layout, donor)]
                    backbone = self.layout.graph.found.backbone[donor.nodes[places]]
                    for chain in copies:
                        if chain is not donor and (poses := self.bent(chain, places, backbone[:, 1])) is not None:
                            hints.append(
                                Hint(sequence, places, moved(backbone, poses), np.full(len(places), _OF_A_COPY))
                            )
        self.hint(hints)

    def strength(self) -> float:
        """The score of all that has been traced."""
        return sum(self.layout.score(chain) for chain in self.layout.chains if not chain.given_name)

    def _cut_off_copies(self) -> list[Chain]:
        density, cut = self._target.density, []
        for sequence in range(self.blank):
            copies = self.copies(sequence)
            for best, chain in product(copies[:1], copies[1:]):
                centres = self.layout.graph.alpha[best.nodes[best.places]]
                if not chain.given_name and (poses := self.bent(chain, best.places, centres)) is not None:
                    outside = ~density.covers(each_moved(centres, poses))
                    # A single stretch outside may only be a tail that this copy lacks.
                    if outside.mean() > _CUT_OFF and len(runs_of(outside)) > 1:
                        cut.append(chain)
        return cut

    def copies(self, sequence: int) -> list[Chain]:
        """The significant chains of a sequence, best first."""
        own = (chain for chain in self.layout.chains if chain.sequence == sequence)
        return sorted((c for c in own if certainty.is_significant(self.layout, c)), key=self.layout.score, reverse=True)


def _loose_keys(backbone: np.ndarray) -> np.ndarray:
    """`pose_keys` in which a turn counts for half: a rough model's peptides may face any way."""
    return pose_keys(backbone) * np.repeat([1, 0.5, 0.5], 3)


def _with_copies(found: Reading, operators: np.ndarray) -> Reading:
    """Each pose under the operators that leave it near the best one, so that a chain can leave its unit."""
    if len(operators) == 1 or not len(found.backbone):
        return found
    centre = found.backbone[found.correctness[:, EXACT].argmax(), 1]
    distance = np.linalg.norm(moved(found.backbone[:, 1], operators) - centre, axis=-1)
    reach = np.quantile(distance, min(_UNITS / len(operators), 1))
    operator, row = np.nonzero(distance <= np.maximum(reach, distance.min(0)))
    return taken(found, row)._replace(backbone=moved(found.backbone[row], operators[operator]))
