"""Where the map contradicts what the user said of it: its resolution, or the sequence of a chain."""

from cryomend.maps.fourier import resolution_past_dips
from cryomend.model.chains import is_amino_acid
from cryomend.model.model import Model
from cryomend.validation.scores.cross_validation import Curves
from cryomend.validation.triage.density_evidence import Evidence

# The model was never fitted beyond the stated resolution, so agreement there is real.
_MUCH_FINER, _MUCH_COARSER = 1.3, 1.25
_SIGNAL, _NO_SIGNAL, _FITS = 0.5, 0.2, 0.6
"""Values of the map-model FSC."""
_FEWEST_RESIDUES = 30
_TELLING = 1.15
"""Mean log odds that right side chains would earn. In weaker maps, right chains earned only a quarter of them."""
_CONTRADICTED = 0.55
"""A share of those odds. In maps that tell, right chains earned 0.89 or more, and two paralogs 0.27 or less."""


def resolution_remarks(curves: Curves, resolution: float, name: str) -> tuple[str, ...]:
    """`curves` reach past the resolution, if the model agrees with the map that far."""
    frequency, fsc = curves.frequency, curves.work if curves.free is None else curves.free
    if fsc.max() < _FITS:
        return ()
    agreed, limit = (
        resolution_past_dips(frequency, fsc, level) or 1 / frequency[-1] for level in (_SIGNAL, _NO_SIGNAL)
    )
    if agreed < resolution / _MUCH_FINER:
        return (
            f"The resolution looks finer than {resolution:g} Å: the model agrees with {name} to at least "
            f"{agreed:.1f} Å. Give the true resolution, so that this detail is used.",
        )
    if limit > resolution * _MUCH_COARSER:
        return (
            f"The resolution looks coarser than {resolution:g} Å: past {limit:.1f} Å the model has nothing in common "
            f"with {name}. Give the resolution that the map has here.",
        )
    return ()


def contradicted_chains(model: Model, evidence: Evidence) -> list[str]:
    """Those whose side chains the map shows clearly, and shows to be mostly of other types."""
    judged, doubted = is_amino_acid(model) & (evidence["looks_near"] > 0), []
    for chain, residues in model.by_chain(judged).items():
        own, right = (evidence[name][residues].mean() for name in ("own_restype_fits", "right_restype_would_fit"))
        if len(residues) >= _FEWEST_RESIDUES and right > _TELLING and own < _CONTRADICTED * right:
            doubted.append(chain)
    return doubted


def sequence_remarks(model: Model, evidence: Evidence) -> tuple[str, ...]:
    if not (doubted := contradicted_chains(model, evidence)):
        return ()
    return (
        f"The map contradicts the sequence of chain{'s' * (len(doubted) > 1)} {', '.join(doubted)}: it shows other "
        "side chains. Check that this is the right protein and not a paralog, and that it is in register.",
    )
