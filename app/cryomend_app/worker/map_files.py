"""The maps and settings that a model is judged against, in a form that is cheap to send to a worker."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryomend.errors import InputError
from cryomend_app.document.document import Document


@dataclass(frozen=True)
class MapFiles:
    """Workers read maps from their files, so a large one is never copied between processes."""

    map: Path | None
    test_map: Path | None
    half_maps: tuple[Path, Path] | None
    resolution: float
    voxel_size: float | None
    symmetry: str
    restraints: tuple[str, ...]
    fingerprints: tuple[tuple[Path, str], ...]

    @staticmethod
    def of(document: Document) -> MapFiles:
        """Raises an InputError that says what is still missing."""
        state, options = document.state, document.options
        main, first, second = (state.map_for(role) for role in ("main", "half1", "half2"))
        halves = (first.path, second.path) if first and second and first.path and second.path else None
        work, test = (main, None) if halves else (main or first or second, state.map_for("test"))
        if not work and not halves:
            raise InputError('Open a map first, or set the use of an open one to "Refine against".')
        if options.resolution is None:
            raise NoResolution("Enter the map's resolution, under Refine.")
        return MapFiles(
            work.path if work else None,
            test.path if test else None,
            halves,
            options.resolution,
            state.voxel_size,
            options.symmetry,
            options.restraints,
            tuple(
                (each.path, each.fingerprint)
                for each in (work, test, *((first, second) if halves else ()))
                if each and each.path
            ),
        )

    def keywords(self) -> dict[str, Any]:
        """Under the names that the core's jobs and commands use."""
        return {name: value for name, value in vars(self).items() if name != "fingerprints"}


class NoResolution(InputError):
    pass
