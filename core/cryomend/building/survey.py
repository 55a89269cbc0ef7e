"""Where a conformation is probably wrong, kept up to date as it changes. It steers the search; triage is for users."""

import numpy as np
from scipy.special import expit

from cryomend.engine.appearance import Appearance
from cryomend.engine.conformation import Conformation
from cryomend.library.amino_acids import CB
from cryomend.maps.fourier import ratio
from cryomend.model.along_chain import mean_of_three

# A logistic regression for "over 1.5 Å off" on 12 part-refined models, half of them in experimental maps.
_BY_MISFIT, _BY_RESTYPE, _BY_WEAKNESS, _OFFSET = 6.5, 1.0, 4.2, -1.9
_BY_POSE, _USUAL_POSE, _OF_PROFILE = 0.4, 0.8, 0.7  # by judgement, for the costs of `Appearance`
_BY_UNSURE, _SURE = 5.0, 0.8  # a pLDDT of 50 makes a residue four times as doubtful
# Passes of the mean of three, which make a window of about five residues.
_SMOOTHING = 8
# So that every residue is drawn now and then.
_LEAST_DOUBT = 0.03
_NEED_OF_ANY, _NEED_OF_DOUBTFUL, _MOST_NEED = 0.2, 5.0, 1.3


class Survey:
    support: np.ndarray
    """For each residue, the density that the map has at its atoms, as a share of what they should have."""
    doubt: np.ndarray
    """For each residue, roughly the chance that it needs rebuilding."""
    presence: np.ndarray
    """For each atom, how firmly it claims its density against a new conformation."""
    profile: np.ndarray
    """(residues, 20): the cost of each type of side chain there, above the best type's."""

    def __init__(self, c: Conformation) -> None:
        self.c = c
        self._density = np.ones((len(c.xyz), 2))
        self.profile = np.zeros((len(c.restype), 20))
        self._pose = np.zeros(len(c.restype))
        self.update(c.own)

    def update(self, changed: np.ndarray) -> None:
        c, fields, residue = self.c, self.c.fields, self.c.model.residue_of_atom
        atoms = np.flatnonzero(changed[residue])
        c.measure_density(atoms, self._density)
        if len(amino := np.flatnonzero(changed & c.rebuildable)):
            self._pose[amino], restypes = Appearance.of(c, c.xyz, amino)
            self.profile[amino] = _OF_PROFILE * (restypes - restypes.min(1, keepdims=True))
        observed, expected = self._density.T * fields.scattering
        self.support = ratio(np.bincount(residue, observed), np.bincount(residue, expected))
        self.presence = np.clip((self.support - 0.3) / 0.5, 0.2, 1)[residue]
        main = ratio(*(np.bincount(residue, values * (c.slot <= CB)) for values in (observed, expected)))
        misfit = np.sqrt(c.model.residue_mean((observed - expected) ** 2))
        main, misfit = (values / max(np.median(values[c.own]), 1e-9) for values in (main, misfit))
        wrong_restype = self.profile[np.arange(len(c.restype)), c.restype] - self.profile.mean(1)
        odds = (
            _BY_MISFIT * np.log(misfit + 0.3) + _BY_RESTYPE * wrong_restype + _BY_WEAKNESS * np.clip(1 - main, -0.3, 1)
        )
        odds += _BY_POSE * (self._pose - _USUAL_POSE)
        odds += _BY_UNSURE * np.fmax(_SURE - c.model.confidence, 0)
        for _ in range(_SMOOTHING):
            odds = mean_of_three(odds, c.joined & c.rebuildable & np.roll(c.rebuildable, -1))
        self.doubt = np.maximum(expit(odds + _OFFSET), _LEAST_DOUBT) * c.rebuildable


def need(doubt: np.ndarray) -> float:
    """How much search residues of this `doubt` deserve: about 1 for each in a typical homology model."""
    count = np.count_nonzero(doubt)
    return float(min(_NEED_OF_ANY * count + _NEED_OF_DOUBTFUL * doubt.sum(), _MOST_NEED * count))
