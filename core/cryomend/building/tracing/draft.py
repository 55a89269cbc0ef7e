"""Between a tracer's layout and a model: the user's own residues, their parts, and the chains' names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cryomend.building.tracing import certainty
from cryomend.building.tracing.layout import Chain
from cryomend.building.tracing.parts import places_of
from cryomend.building.tracing.tracer import Hint, Tracer
from cryomend.editing.atoms import unnamed
from cryomend.editing.merge import extended
from cryomend.editing.residues import bare_residues, delete
from cryomend.editing.thread import name_of
from cryomend.library.amino_acids import BACKBONE
from cryomend.maps.resample import values_at
from cryomend.model.along_chain import gaussian_mean, stretches
from cryomend.model.chains import is_amino_acid, with_joins
from cryomend.model.model import Model, concatenate, find_in, unused_chain_names, with_header
from cryomend.model.poses import each_moved
from cryomend.progress import Progress
from cryomend.sequence.entities import Entity
from cryomend.topology.backbone import with_even_peptides
from cryomend.topology.working import WorkingModel

_SKIPPED_NUMBERS = 10  # between pieces of unknown chain
_IN_DENSITY = (3.0, 0.3)  # the σ in residues of a mean `backbone_level`, and its least value
_OF_A_PART = 1.2  # nats for a residue that lies as in a part
_ERROR = 1.0  # Å: that of a traced residue, which gives it a loose tether
_TRUSTED_PLDDT = (0.4, 0.7)
_STAND_IN = "ALA"
"""The engine rebuilds only amino acids that it knows, so this stands in for an unknown one until the end."""


class Verdict(NamedTuple):
    guessed: np.ndarray
    """For each residue, whether its name is only a guess."""
    unseen: np.ndarray
    """Whether the map does not even show its backbone."""


class Draft:
    """A model in the making. The user's own residues, `kept`, stay as they are, and the rest come from the layout."""

    def __init__(self, tracer: Tracer, entities: Sequence[Entity], pieces: Sequence[Model], b: float) -> None:
        """`pieces` are single chains of the user's parts, anywhere."""
        self._pieces = pieces
        self.tracer, self.layout, self.entities, self._b = tracer, tracer.layout, entities, b
        self.kept: Model | None = None
        self._chains: dict[str, list[tuple[Chain, int]]] = {}
        """What each chain of the last model was made of: chains of the layout, and the number of their first place."""
        self._refined: Model | None = None
        self._refined_nodes = np.zeros(0, int)

    def keep(self, model: Model) -> None:
        """Add residues that stay. Their chains have new names, and traced residues make way for them."""
        if not model.residue_count:
            return
        self.kept = concatenate([self.kept, model]) if self.kept else model
        sequence, place = places_of(model, self.entities)
        nodes = np.full(model.residue_count, -1)
        nodes[place >= 0] = self.tracer.add_poses(_backbones(model, place >= 0))
        self.layout.fixed[nodes[place >= 0]] = True
        self.tracer.avoid(model.xyz[(place < 0)[model.residue_of_atom] | ~np.isin(model.atom_name, BACKBONE)])
        taken = np.zeros(self.layout.graph.count, bool)
        taken[self.layout.graph.rivals(nodes[place >= 0])[0]] = True
        self.tracer.vacate(taken & ~self.layout.fixed)
        for name, residues in model.by_chain(place >= 0).items():
            self.layout.add(self.layout.new_chain(sequence[residues[0]], place[residues], nodes[residues], name))

    def rename(self, unknown: Model) -> None:
        """Offer a user's UNK residues to the sequences. Those that none claims stay UNK, if they lie in density."""
        backbone = _backbones(unknown, np.ones(unknown.residue_count, bool))
        level = gaussian_mean(values_at(self.tracer.terrain.level, backbone[:, 1]), stretches(unknown), _IN_DENSITY[0])
        self.tracer.add_poses(backbone[level > _IN_DENSITY[1]], trusted=True)

    def sweep(self, progress: Progress) -> None:
        """A pass of the search, in which each piece says where the rest of each of its copies lies."""
        self.suggest([copy for copies in self.copies() for copy in copies])
        self.tracer.sweep(progress)

    def suggest(self, models: Sequence[Model]) -> None:
        """Favour the places where these have the residues of the sequences, unless their predictor was unsure."""
        hints = []
        for model in models:
            sequence, place = places_of(model, self.entities)
            worth = _OF_A_PART * np.interp(np.nan_to_num(model.confidence, nan=1), _TRUSTED_PLDDT, (0, 1))
            for index in np.unique(sequence[place >= 0]).tolist():
                own = sequence == index
                hints.append(Hint(index, place[own], _backbones(model, own), worth[own]))
        self.tracer.hint(hints)

    def copies(self) -> list[list[Model]]:
        """For each piece, itself bent on to each chain that has its sequence and its fold."""
        copies = []
        for part in self._pieces:
            sequence, place = places_of(part, self.entities)
            chains = [chain for chain in self.tracer.copies(sequence.max()) if chain not in self.tracer.cut_off]
            bent = (self.tracer.bent(chain, place, part.xyz[part.central_atoms]) for chain in chains)
            copies.append(
                [
                    replace(part, xyz=each_moved(part.xyz, poses[part.residue_of_atom]))
                    for poses in bent
                    if poses is not None
                ]
            )
        return copies

    def explained(self) -> np.ndarray:
        """Atoms that stand for the density which the sure chains account for."""
        sure = [chain for chain in self.layout.chains if not certainty.is_weak(self.layout, chain)]
        backbones = [self.layout.graph.found.backbone[chain.nodes[chain.places]] for chain in sure]
        return np.vstack(
            [self.kept.xyz if self.kept else np.zeros((0, 3)), *(each.reshape(-1, 3) for each in backbones)]
        )

    def model(self) -> Model | None:
        """Every residue has its best guess for a name. Those that are new since `revisit` have only a backbone."""
        self._name_chains()
        rows = [
            (name, first + places, chain.nodes[places], self._names(chain)[places])
            for name, members in self._chains.items()
            for chain, first in members
            if len(places := chain.places[~self.layout.fixed[chain.nodes[chain.places]]])
        ]
        if not rows:
            return self.kept
        chain = np.concatenate([np.full(len(row[1]), row[0]) for row in rows])
        number, nodes, names = (np.concatenate([row[field] for row in rows]) for field in (1, 2, 3))
        joined = np.append((np.diff(number) == 1) & (chain[1:] == chain[:-1]), False)
        source = find_in(nodes, self._refined_nodes)
        if self._refined:
            source[self._refined.residue_name[source] != names] = -1
        settled = (source >= 0) & np.roll(source >= 0, -1)
        backbone = with_even_peptides(self.layout.graph.found.backbone[nodes], joined & ~settled, names == "PRO")
        traced = bare_residues(backbone, names, chain, number, self._b)
        if self._refined and (source >= 0).any():
            traced = _with_atoms_of(traced, self._refined, source)
        sequences = {
            name: tuple(map(name_of, self.entities[members[0][0].sequence].letters))
            for name, members in self._chains.items()
            if members[0][0].sequence != self.tracer.blank and not members[0][0].given_name
        }
        traced = replace(traced, displacement=np.full(len(nodes), _ERROR))
        traced = with_header(traced, sequences=sequences)
        return extended(self.kept, traced) if self.kept else with_joins(traced, joined)

    def revisit(self, model: Model) -> None:
        """Lay the chains where a refinement of the last model has left them."""
        own = self.is_kept(model)
        self.kept = delete(model, ~own) if own.any() else None
        members = self._members(model)
        laid = np.zeros(model.residue_count, bool)
        laid[np.concatenate([np.zeros(0, int), *(residues for _, residues, _ in members)])] = True
        self._refined, self._refined_nodes = model, np.full(model.residue_count, -1)
        for chain, _, _ in members:
            self.layout.put(chain, slice(None), -1)
        self._refined_nodes[laid] = self.tracer.add_poses(_backbones(model, laid))
        self.layout.fixed[self._refined_nodes[laid & own]] = True
        for chain, residues, places in members:
            self.layout.put(chain, places, self._refined_nodes[residues])
        self.layout.chains += [chain for chain, _, _ in members if chain not in self.layout.chains]
        self.layout.drop_empty_chains()

    def verdict(self, model: Model) -> Verdict:
        """On the traced residues of the last model, or of a refinement of it."""
        guessed, unseen = ~self.is_kept(model), np.zeros(model.residue_count, bool)
        for chain, residues, places in self._members(model):
            if len(chain.places):
                sure = certainty.certain(self.layout, chain) & (chain.sequence != self.tracer.blank)
                guessed[residues] &= ~np.isin(
                    places, chain.places[sure & (self.layout.sequences[chain.sequence][chain.places] >= 0)]
                )
                unseen[residues] = ~np.isin(places, chain.places[certainty.shown(self.layout, chain, sure)])
        return Verdict(guessed, unseen & ~self.is_kept(model))

    def is_kept(self, model: Model) -> np.ndarray:
        return model.index_in(self.kept) >= 0 if self.kept else np.zeros(model.residue_count, bool)

    def preview(self) -> Model | None:
        """The model as a user may have it."""
        model = self.model()
        return model and unnamed(model, self.verdict(model).guessed)

    def _members(self, model: Model) -> list[tuple[Chain, np.ndarray, np.ndarray]]:
        """Each chain of the layout, the residues of `model` that stand for it, and their places."""
        members, amino = [], is_amino_acid(model) & (model.insertion == "")
        for name, residues in model.by_chain(amino).items():
            for chain, first in self._chains.get(name, ()):
                places = model.number[residues] - first
                within = (places >= 0) & (places < len(chain.nodes))
                if chain.sequence == self.tracer.blank:
                    within &= np.isin(places, chain.places)
                members.append((chain, residues[within], places[within]))
        return members

    def _names(self, chain: Chain) -> np.ndarray:
        if chain.sequence == self.tracer.blank:
            return np.full(len(chain.nodes), _STAND_IN)
        names = np.array([*map(name_of, self.entities[chain.sequence].letters)])
        return np.where(self.layout.sequences[chain.sequence] >= 0, names, _STAND_IN)

    def _name_chains(self) -> None:
        """In the order of the sequences, with the names that those ask for. Unknown pieces share the last chain."""
        chains = [chain for chain in self.layout.chains if chain not in self.tracer.cut_off]
        chains.sort(key=lambda chain: (chain.sequence, -len(chain.places)))
        used = set(self.kept.chain.tolist()) if self.kept else set()
        asked = [[name for name in entity.chain_names if name not in used] for entity in self.entities]
        fresh, self._chains, unknown, number = unused_chain_names(used.union(*asked)), {}, [], 1
        for chain in chains:
            if chain.sequence == self.tracer.blank:
                unknown.append((chain, number - int(chain.places[0])))
                number += int(np.ptp(chain.places)) + 1 + _SKIPPED_NUMBERS
            else:
                free = (name for name in asked[chain.sequence] if name not in self._chains)
                self._chains[chain.given_name or next(free, None) or next(fresh)] = [(chain, 1)]
        if unknown:
            self._chains[next(fresh)] = unknown


def _backbones(model: Model, residues: np.ndarray) -> np.ndarray:
    """N, CA, C and O of the mask `residues` of amino acids, built where a trace lacks them."""
    if any((model.atoms_named(name)[residues] < 0).any() for name in BACKBONE):
        model = WorkingModel.of(model).whole
    return model.xyz[np.column_stack([model.atoms_named(name)[residues] for name in BACKBONE])]


def _with_atoms_of(bare: Model, refined: Model, source: np.ndarray) -> Model:
    """`bare` with the side chains and B factors of the residues `source` of `refined`, where that is not -1."""
    old, labels = source >= 0, ("chain", "number", "residue_id", "displacement", "movable")
    whole = replace(
        refined.take_residues(source[old]), header=bare.header, **{name: getattr(bare, name)[old] for name in labels}
    )
    both = concatenate([whole, bare.keep_residues(~old)])
    both = both.take_residues(np.argsort(np.append(np.flatnonzero(old), np.flatnonzero(~old))))
    xyz = both.xyz.copy()
    xyz[np.column_stack([both.atoms_named(name) for name in BACKBONE]).ravel()] = bare.xyz
    return replace(both, xyz=xyz)
