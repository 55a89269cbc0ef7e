"""The first model of a `build`: the parts where they belong, and the chains that the map shows besides."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cryomend.building.tracing.candidates import Terrain, likeness_to_protein
from cryomend.building.tracing.certainty import is_significant
from cryomend.building.tracing.draft import Draft
from cryomend.building.tracing.parts import Piece, beside, combined, pieces_of, places_of, with_own_sequences
from cryomend.building.tracing.tracer import Tracer
from cryomend.editing.residues import delete
from cryomend.errors import PlacementError
from cryomend.jobs.diagnosis import typical_b
from cryomend.maps.particle import particle_points
from cryomend.maps.target import Target
from cryomend.model.chains import is_amino_acid, is_polymer
from cryomend.model.model import Model
from cryomend.model.poses import moved
from cryomend.placement.assemble import Copy, dock_parts, without_overlaps
from cryomend.placement.place import lies_in_density, place_model
from cryomend.placement.points import Points
from cryomend.progress import Progress
from cryomend.sequence.entities import Entity
from cryomend.sequence.structure_alignment import restypes_of_letters
from cryomend.symmetry.apply import operators_of_map
from cryomend.symmetry.assembly import unit_of

COARSEST_TRACED = 6.0  # Å: the residue network has seen no coarser map
NEAR = 25.0
"""In Å: how far round a point is traced. The map is read for as far again."""
_SWEEPS = 3
_SIDE_CHAINS_SHOWN = 4.5  # Å
# A lead in `likeness_to_protein`, and a docked part's fit, that a mirrored map does not give.
_LEAD_OF_THIS_HAND, _FIT_OF_THIS_HAND = 0.04, 0.75
_CLEARLY_STRONGER = 1.05
_ROOM = 15.0
"""In Å³ of unexplained density for each residue, under which a part is not sought. A protein has about 70."""


class Request(NamedTuple):
    entities: Sequence[Entity]
    """The proteins."""
    nucleic: Sequence[Entity]
    parts: Sequence[Model]
    """Threaded, where they match a sequence."""
    unknown: Sequence[Model]
    """The UNK residues that were taken out of them, to be traced again."""
    symmetry: str | None
    near: np.ndarray | None
    seed: int


class FirstModel:
    """In one hand of the map."""

    draft: Draft

    def __init__(self, target: Target, request: Request, mirrored: bool = False) -> None:
        self.target, self.request, self.mirrored = target.mirrored() if mirrored else target, request, mirrored
        self.symmetry, self.notes, self.strength = "", list[str](), 0.0
        self.in_place = [request.near is not None] * len(request.parts)
        """For each part, whether it lay in its density as it was given."""
        self.found = list(self.in_place)
        self.hand_is_plain = False
        self.kept: Model | None = None
        """Those parts together."""
        particle = particle_points(self.target.density)
        if request.near is not None:
            particle = particle[np.linalg.norm(particle - request.near, axis=1) < 2 * NEAR]
        if not len(particle):
            raise PlacementError(
                f"There is no density in {target.name}{' at that point' * (request.near is not None)}."
            )
        self.terrain = Terrain.of(self.target.density, target.resolution, particle)

    def keep_what_is_in_place(self, progress: Progress) -> None:
        parts, placed = self.request.parts, []
        for index, part in enumerate(parts):
            own = progress.part(index / len(parts), (index + 1) / len(parts))
            own.report("Checking the parts", 0)
            if self.request.near is not None:
                placed.append(replace(part, movable=np.zeros_like(part.movable)))
            elif lies_in_density(part, self.target):
                placed.append(place_model(part, self.target, None, own).model)
                self.in_place[index] = self.found[index] = True
        self.kept, self.notes = combined(placed)
        self.hand_is_plain = bool(placed) or self.request.near is not None

    def is_convincing(self) -> bool:
        """Whether a part has been placed or a chain named."""
        return any(self.found) or any(is_significant(self.draft.layout, chain) for chain in self.draft.layout.chains)

    def find(self, progress: Progress) -> None:
        """Where the map shows side chains, a docked protein is only a hint, and they decide what lies where."""
        request, kept = self.request, self.kept
        if request.symmetry is not None:
            operators, self.symmetry = operators_of_map(self.target, request.symmetry, kept)
            self.target = replace(self.target, operators=operators)
            kept = unit_of(kept, operators, kept.xyz[0]) if kept and self.target.symmetric else kept
        pieces, share = pieces_of(request.parts) if request.near is None else [], 0.2 * bool(request.parts)
        docked = self._docked(pieces, kept.xyz if kept else np.zeros((0, 3)), progress.part(0, share))
        hints, staying = self._sorted(docked)
        self._trace(combined([kept, *staying] if kept else staying)[0], pieces, hints, progress.part(share, 0.9))
        draft, ligands, missing = self.draft, [], []
        for piece, copies in zip(pieces, draft.copies(), strict=True):
            self.found[piece.part] |= bool(copies)
            missing += [] if copies else [piece]
            if not self.in_place[piece.part]:
                ligands += [with_own_sequences(delete(copy, is_amino_acid(copy))) for copy in copies]
        hints, staying = self._sorted(self._docked(missing, draft.explained(), progress.part(0.9, 1)))
        if added := combined([each for each in (*staying, *ligands) if each.residue_count])[0]:
            draft.keep(beside(draft.kept, added))
        draft.suggest(hints)
        for _ in range(2 * bool(hints or staying)):
            draft.sweep(progress)
            draft.tracer.prune()

    def _trace(self, kept: Model | None, pieces: list[Piece], hints: list[Model], progress: Progress) -> None:
        request, target = self.request, self.target
        terrain = self.terrain.without(kept.xyz, target.operators) if kept else self.terrain
        if target.resolution > COARSEST_TRACED:
            terrain = terrain.within(np.zeros(3), 0)
        elif request.near is not None:
            terrain = terrain.within(request.near, NEAR)
        sequences = [restypes_of_letters(entity.letters) for entity in request.entities]
        tracer = Tracer(terrain, target, sequences, request.seed, progress.part(0, 0.5))
        self.draft = draft = Draft(
            tracer, request.entities, [piece.model for piece in pieces], typical_b(target.resolution)
        )
        if kept:
            draft.keep(kept)
        for unknown in request.unknown:
            draft.rename(unknown)
        draft.suggest(hints)
        for number in range(_SWEEPS):
            progress.report(
                "Tracing chains", 0.5 + 0.5 * number / _SWEEPS, draft.preview() if progress.listener else None
            )
            draft.sweep(progress)
        self.strength += tracer.strength()
        tracer.prune()

    def _docked(self, pieces: list[Piece], taken: np.ndarray, progress: Progress) -> list[Copy]:
        """In the density that the atoms `taken` leave. A part is sought whole until some of it has been found."""
        whole = dict.fromkeys(piece.part for piece in pieces if not self.found[piece.part])
        sought = [piece for piece in pieces if piece.part not in whole]
        sought += [Piece(index, with_own_sequences(self.request.parts[index])) for index in whole]
        room = self.terrain.room_beside(moved(taken, self.target.operators).reshape(-1, 3)) if sought else 0
        sought = [piece for piece in sought if 0 < _ROOM * Points.of(piece.model).size < room]
        copies = dock_parts([piece.model for piece in sought], self.target, taken, progress) if sought else []
        return [copy._replace(part=sought[copy.part].part) for copy in copies]

    def _sorted(self, copies: list[Copy]) -> tuple[list[Model], list[Model]]:
        """The copies that serve as hints, and what stays as it was docked."""
        hinting, staying = self.target.resolution <= _SIDE_CHAINS_SHOWN, []
        for copy in without_overlaps(copies, self.target.operators):
            self.strength += copy.fit * copy.model.residue_count
            self.hand_is_plain |= copy.fit > _FIT_OF_THIS_HAND
            hinted = (places_of(copy.model, self.request.entities)[1] >= 0) & hinting
            # The ligands of a protein follow the chain that is traced for it.
            rest = ~hinted & (is_polymer(copy.model) | ~hinted.any())
            if rest.any():
                self.found[copy.part] = True
                staying.append(with_own_sequences(delete(copy.model, ~rest)))
        return [copy.model for copy in copies if hinting], staying


def first_model(target: Target, request: Request, progress: Progress) -> FirstModel:
    """In the hand that explains more. The other is built only if the first is not plainly right."""
    given = FirstModel(target, request)
    given.keep_what_is_in_place(progress.part(0, 0.1))
    lead = 0.0
    if not given.hand_is_plain and target.resolution <= COARSEST_TRACED:
        progress.report("Checking the hand", 0.1)
        lead = likeness_to_protein(given.terrain) - likeness_to_protein(given.terrain.mirrored())
        given.hand_is_plain = lead > _LEAD_OF_THIS_HAND
    unseen = progress.showing(lambda _: None)
    given.find(progress.part(0.1, 1) if given.hand_is_plain else unseen.part(0.1, 0.55))
    if given.hand_is_plain:
        return given
    other = FirstModel(target, request, mirrored=True)
    other.find(unseen.part(0.55, 1))
    named = other.is_convincing() and other.strength > _CLEARLY_STRONGER * given.strength
    return other if named or (lead < -_LEAD_OF_THIS_HAND and not given.is_convincing()) else given
