import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cryomend.errors import InputError
from cryomend.jobs.inputs import load_inputs, load_target
from cryomend.jobs.result import FitScores
from cryomend.maps.masks import soft_mask
from cryomend.maps.simulate import simulate_map
from map_files import save_map, start_of


def scores(*arguments, **options):
    inputs = load_inputs(*arguments, **options)
    return FitScores.of(inputs.model, inputs.target)


@settings(max_examples=15)
@given(
    order=st.sampled_from(list(itertools.permutations((1, 2, 3)))),
    shift=st.tuples(*[st.floats(-300, 300)] * 3),
    scale=st.sampled_from([1e-6, 0.03, 1, 1e5]),
    level=st.floats(-3, 3),
)
def test_scores_survive_shifts_axis_orders_and_scales(tmp_path_factory, protein, density, order, shift, scale, level):
    values = (density.values + level * density.values.std()) * scale
    path = tmp_path_factory.mktemp("maps") / "a.mrc"
    save_map(path, values, density.voxel, order=order, origin=density.origin + shift)
    expected = scores(protein, density, 3.5)
    assert expected.cc_mask > 0.9
    assert scores(replace(protein, xyz=protein.xyz + shift), path, 3.5)[:2] == pytest.approx(expected[:2], abs=2e-3)


@pytest.mark.parametrize(
    ("start", "origin", "said"), [(1, 0, ""), (0, 1, ""), (1, 1, ""), (1, 3, "NSTART"), (3, 1, "ORIGIN")]
)
def test_the_offset_that_the_model_fits_is_used(tmp_path, protein, density, start, origin, said):
    place = {"start": start * start_of(density), "origin": origin * density.origin}
    inputs = load_inputs(protein, save_map(tmp_path / "a.mrc", density.values, density.voxel, **place), 3.5)
    np.testing.assert_allclose(inputs.target.density.origin, density.origin, atol=1e-3)
    assert [f"{said} is used" in note for note in inputs.notes] == [True] * bool(said)


def test_a_voxel_override_holds_for_every_map(tmp_path, protein, half_maps):
    paths = [
        save_map(tmp_path / f"{index}.mrc", half.values, voxel, start=start_of(half))
        for index, (half, voxel) in enumerate(zip([*half_maps, half_maps[0]], (1.0, 0.0, 2.0), strict=True))
    ]
    inputs = load_inputs(protein, paths[2], 3.5, half_maps=paths[:2], voxel_size=half_maps[0].voxel[0])
    for found in (inputs.target.density, inputs.target.test_map, inputs.target.full_map):
        np.testing.assert_allclose([found.voxel, found.origin], [half_maps[0].voxel, half_maps[0].origin])


@pytest.mark.parametrize(("voxel", "reported"), [(1.04178, True), (1.0400001, False)])
def test_halves_with_slightly_different_voxels(tmp_path, protein, half_maps, voxel, reported):
    paths = [
        save_map(tmp_path / f"{size}.mrc", half.values, size, start=start_of(half))
        for half, size in zip(half_maps, (1.04, voxel), strict=True)
    ]
    inputs = load_inputs(protein, None, 3.5, half_maps=paths)
    assert ["1.04178 Å" in note for note in inputs.notes] == [True] * reported
    np.testing.assert_array_equal(inputs.target.test_map.voxel, inputs.target.density.voxel)


def test_halves_train_test_and_make_the_full_map(protein, half_maps):
    inputs = load_inputs(protein, None, 3.5, half_maps=half_maps)
    assert inputs.target.density is half_maps[0] and inputs.target.test_map.values is half_maps[1].values
    np.testing.assert_allclose(inputs.target.full_map.values, (half_maps[0].values + half_maps[1].values) / 2)


def test_halves_give_the_resolution(protein):
    clean = simulate_map(replace(protein, b=protein.b + 100), 2.4, voxel=1.0)
    random = np.random.default_rng(0)
    halves = [
        replace(clean, values=clean.values + random.normal(0, clean.values.std(), clean.values.shape)) for _ in "ab"
    ]
    inputs = load_inputs(protein, None, None, half_maps=halves)
    assert 3 < inputs.target.resolution < 5
    assert f"{inputs.target.resolution:.2f} Å" in inputs.notes[0]


def test_a_cropped_test_map_works_by_position(protein, half_maps):
    cropped = half_maps[1].around(protein.xyz, 7.0)
    assert cropped.values.shape != half_maps[0].values.shape
    whole = scores(protein, None, 3.5, half_maps=half_maps)
    assert scores(protein, half_maps[0], 3.5, test_map=cropped) == pytest.approx(whole, abs=1e-3)


def test_maps_that_cannot_be_halves_are_refused(files, half_maps):
    first, second = (replace(half, name=name) for half, name in zip(half_maps, ("one.mrc", "two.mrc"), strict=True))
    for other, cause in (
        (replace(second, values=second.values[2:]), "one.mrc has .* and two.mrc has"),
        (replace(second, voxel=second.voxel * 2), "--voxel-size"),
        (replace(second, origin=second.origin + 5), "5.0 Å apart"),
        (replace(second, values=first.values * 3), "the same map"),
    ):
        with pytest.raises(InputError, match=cause):
            load_inputs(files.model, None, 3.5, half_maps=(first, other))
    with pytest.raises(InputError, match="the same map"):
        load_inputs(files.model, None, 3.5, half_maps=(files.half_a, files.half_a))
    with pytest.raises(InputError, match="the same map"):
        load_inputs(files.model, first, 3.5, test_map=first.box(np.array([3, 2, 1]), np.array([30, 32, 34])))


@pytest.mark.parametrize(
    ("given", "cause"),
    [(None, "No resolution"), (np.nan, "outside"), (-3, "outside"), (38, "outside"), (1, "holds nothing past")],
)
def test_impossible_resolutions(protein, density, given, cause):
    with pytest.raises(InputError, match=cause):
        load_inputs(protein, density, given)


def test_a_binned_map_limits_the_resolution(protein, density):
    inputs = load_inputs(protein, density, 2.0)
    assert inputs.target.resolution == 2 * density.voxel[0]
    assert "That resolution is used" in inputs.notes[0]


def test_swapped_arguments_are_named(files):
    with pytest.raises(InputError, match="is a map, where a model should be"):
        load_inputs(files.map, files.model, 3.5)


def test_masked_halves_give_scores_but_no_resolution_of_the_mask(protein):
    halves = [simulate_map(protein, 6.0, noise=1.7, seed=seed, voxel=1.1) for seed in (1, 2)]
    mask = soft_mask(halves[0], protein.xyz) > 0.9
    masked = [replace(half, values=half.values * mask) for half in halves]
    unmasked = scores(protein, None, 6.0, half_maps=halves)
    assert scores(protein, None, 6.0, half_maps=masked) == pytest.approx(unmasked, abs=0.1)
    with pytest.raises(InputError, match="gives no resolution"):
        load_inputs(protein, None, None, half_maps=masked)


def test_a_placeholder_coordinate_is_named(protein, density):
    xyz = protein.xyz.copy()
    xyz[5] = 9999
    with pytest.raises(InputError, match="atom CA of A:3 lies 17"):
        load_inputs(replace(protein, xyz=xyz), density, 3.5)


def test_maps_load_without_a_model(files, half_maps):
    target, notes = load_target(None, 3.5, half_maps=(files.half_a, files.half_b))
    assert target.halves and not target.symmetric and not notes
    np.testing.assert_allclose(target.full_map.values, (half_maps[0].values + half_maps[1].values) / 2, atol=1e-6)
