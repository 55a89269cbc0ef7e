"""Symmetry as users type it."""

import re
from dataclasses import dataclass

from cryomend.errors import InputError

FROM_MAP, FROM_MODEL = "auto", "model"
# Wide bounds, by judgement, to catch slips of the hand.
MAX_ORDER = 200
_RISES = (0.1, 1000.0)  # Å
_NUMBER = r"([+-]?(?:\d+\.?\d*|\.\d+))"


@dataclass(frozen=True)
class Symmetry:
    family: str
    """"C", "D", "T", "O", "I", or "H" for a helix."""
    order: int
    """Of the main axis."""
    twist: float = 0.0
    """Degrees a step. With a positive rise, a positive twist is right-handed."""
    rise: float = 0.0

    @property
    def name(self) -> str:
        if self.family == "H":
            return f"helical:{self.twist:g},{self.rise:g}" + (f",C{self.order}" if self.order > 1 else "")
        return f"{self.family}{self.order}" if self.family in "CD" else self.family


NONE = Symmetry("C", 1)
POLYHEDRAL = {"T": Symmetry("T", 3), "O": Symmetry("O", 4), "I": Symmetry("I", 5)}


def parse_symmetry(text: str) -> Symmetry | str:
    """A symmetry, or FROM_MAP or FROM_MODEL. I1 to I4 differ only in their axes, which the map decides."""
    plain = re.sub(r"[\s°å]", "", text.lower().replace("\N{MINUS SIGN}", "-"))
    if plain in (FROM_MAP, FROM_MODEL):
        return plain
    if plain in ("", "none"):
        return NONE
    if re.fullmatch("t|o|i[1-4]?", plain):
        return POLYHEDRAL[plain[0].upper()]
    if match := re.fullmatch(r"([cd])(\d{1,9})", plain):
        return Symmetry(match[1].upper(), _order(match[2], text))
    if match := re.fullmatch(rf"(?:helical|helix|h):{_NUMBER},{_NUMBER}(?:,c(\d{{1,9}}))?", plain):
        twist, rise = float(match[1]), float(match[2])
        if not _RISES[0] <= abs(rise) <= _RISES[1] or abs(twist) > 360:
            raise InputError(
                f"'{text[:60]}' is not a possible helix. Give the twist in degrees (-360 to 360), "
                f"then the rise in ångströms ({_RISES[0]:g} to {_RISES[1]:g})."
            )
        return Symmetry("H", _order(match[3] or "1", text), twist if rise > 0 else -twist, abs(rise))
    raise InputError(
        f"'{text[:60]}' is not a symmetry. Give Cn, Dn, T, O, I, helical:TWIST,RISE[,Cn], {FROM_MAP} or {FROM_MODEL}."
    )


def _order(digits: str, text: str) -> int:
    if not 1 <= int(digits) <= MAX_ORDER:
        raise InputError(f"'{text[:60]}' is not possible. The order of an axis must be from 1 to {MAX_ORDER}.")
    return int(digits)
