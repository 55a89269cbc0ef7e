import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryomend.maps.fourier import FourierBox
from cryomend.validation.scores.phase_error import expected_phase_error, phase_error_by_shell


@given(st.floats(-np.pi, np.pi), st.floats(0.01, 6.0))
def test_closed_form_equals_numerical_integration(difference, spread):
    z = np.linspace(-9, 9, 200_001)
    mean = np.trapezoid(np.exp(1j * np.abs(difference + spread * z) - z**2 / 2), z)
    assert expected_phase_error(difference, spread) == pytest.approx(abs(np.angle(mean)), abs=1e-5)


def test_known_values():
    difference, spread = np.radians([(30, 0), (30, 5), (30, 30), (30, 60), (120, 45), (30, 300)]).T
    assert np.degrees(expected_phase_error(difference, spread)) == pytest.approx(
        [30, 30, 34.5, 50.6, 119.9, 90], abs=0.06
    )


def test_perfect_halves_give_the_plain_error_and_unrelated_ones_a_right_angle(density, resolution):
    box = FourierBox(density, resolution)
    test = box.transform(density.values)
    noise = np.exp(2j * np.pi * np.random.default_rng(0).random(len(test)))
    assert phase_error_by_shell(box, test * np.exp(0.5j), test, test) == pytest.approx(np.degrees(0.5), abs=0.3)
    assert phase_error_by_shell(box, test, noise, test)[-4:] == pytest.approx(90, abs=6)
