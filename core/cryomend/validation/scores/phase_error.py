"""The expected phase error of DiMaio et al. 2015."""

import numpy as np
from scipy.special import wofz

from cryomend.maps.fourier import FourierBox

_STEPS = 360  # the error is tabulated at every half degree of phase difference


def expected_phase_error(difference: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The argument of the mean of exp(i|x|) over x ~ N(difference, spread), all in radians.

    That mean is exp(-δ²/2σ²) [w((σ² - iδ)/σ√2) + w((σ² + iδ)/σ√2)] / 2, with w the Faddeeva function. Its first term
    overflows for small σ, so it is rewritten with w(-z) = 2 exp(-z²) - w(z) and w(-z*) = w(z)*.
    """
    difference, spread = np.abs(difference), np.maximum(spread, 1e-6)
    tail = wofz((spread**2 + 1j * difference) / (spread * np.sqrt(2))).imag * np.exp(-0.5 * (difference / spread) ** 2)
    return np.abs(np.angle(np.exp(1j * difference - 0.5 * spread**2) + 1j * tail))


def phase_error_by_shell(box: FourierBox, model: np.ndarray, work: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Each shell's mean expected phase error, in degrees. Its σ follows from mean cos(work - test) = exp(-σ²/2)."""
    agreement = box.shell_mean(np.cos(np.angle(work * test.conj())))
    spread = np.sqrt(-2 * np.log(np.clip(agreement, 1e-12, 1)))
    table = expected_phase_error(np.linspace(0, np.pi, _STEPS + 1), spread[:, None])
    step = np.rint(np.abs(np.angle(model * test.conj())) * (_STEPS / np.pi)).astype(np.intp)
    return np.degrees(box.shell_mean(table[box.shell, step]))
