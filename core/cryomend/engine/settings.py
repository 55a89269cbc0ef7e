"""What a user may choose about a search."""

from dataclasses import dataclass
from typing import Literal

Effort = Literal["quick", "standard", "thorough"]


@dataclass(frozen=True)
class Settings:
    effort: Effort = "standard"
    seed: int = 0
    excluded_entries: frozenset[str] = frozenset()
    """Lower-case PDB ids that may not supply fragments."""
    restraint_files: tuple[str, ...] = ()
