import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryomend.maps.density_map import DensityMap
from cryomend.maps.fourier import FourierBox, resolution_at, resolution_past_dips


@given(st.tuples(*[st.integers(9, 20)] * 3), st.floats(2.7, 5.0))
def test_fsc_equals_that_of_the_full_transform(shape, resolution):
    random = np.random.default_rng(0)
    first = random.standard_normal(shape)
    second = first + random.standard_normal(shape)
    voxel = np.array([1.0, 1.1, 1.3])
    box = FourierBox(DensityMap(first, voxel, np.zeros(3)), resolution)
    s2 = sum(np.ix_(*(np.fft.fftfreq(n, step) ** 2 for n, step in zip(shape, voxel, strict=True))))
    inside = (s2 > 0) & (s2 <= box.s2.max() * (1 + 1e-6))
    a, b = np.fft.fftn(first)[inside], np.fft.fftn(second)[inside]
    assert box.counts.sum() == inside.sum()
    fsc = box.fsc(box.transform(first), box.transform(second))
    shells = np.split(np.argsort(s2[inside]), np.cumsum(box.counts.astype(int))[:-1])
    expected = [np.vdot(a[s], b[s]).real / np.linalg.norm(a[s]) / np.linalg.norm(b[s]) for s in shells]
    assert fsc == pytest.approx(expected, abs=1e-5)


def test_coefficients_do_not_depend_on_the_sampling(density, resolution):
    box = FourierBox(density, resolution)
    coefficients = box.transform(density.values)
    finer = box.synthesise(coefficients, (64, 70, 81))
    assert np.abs(box.transform(finer) - coefficients).max() < 1e-5 * np.abs(coefficients).max()


def test_resolution_is_the_first_fall_below_the_threshold():
    frequency = np.array([0.1, 0.2, 0.3, 0.4, 0.5])
    assert resolution_at(frequency, np.array([1, 0.75, 0.25, 0.9, 0]), 0.5) == pytest.approx(4.0)
    assert resolution_at(frequency, np.ones(5), 0.5) is None
    assert resolution_at(frequency, np.zeros(5), 0.5) is None


def test_a_dip_does_not_end_the_resolution():
    frequency = np.arange(1, 11) / 40
    curve = np.array([0.9, 0.3, 0.8, 0.9, 0.8, 0.7, 0.6, 0.4, 0.2, 0.55])
    assert resolution_past_dips(frequency, curve, 0.5) == pytest.approx(40 / 7.5)
    assert resolution_past_dips(frequency[:7], curve[:7], 0.5) is None
