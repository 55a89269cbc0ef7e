import bz2
import gzip
import io
import itertools
import tracemalloc
from dataclasses import replace

import gemmi
import mrcfile
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryomend.errors import InputError
from cryomend.maps import mrc
from cryomend.maps.density_map import DensityMap
from cryomend.maps.mrc import UnknownVoxelSize, read_map, write_map
from map_files import save_map

VALUES = np.random.default_rng(0).integers(0, 120, (6, 7, 9)).astype(np.float32)
VOXEL = np.array([1.0, 1.1, 1.2])


def peak(density):
    weight = density.values.astype(float).clip(0) ** 2
    return density.origin + density.voxel * (np.indices(weight.shape) * weight).sum((1, 2, 3)) / weight.sum()


def patch(path, word, value):
    data = bytearray(path.read_bytes())
    data[4 * word : 4 * word + 4] = value if isinstance(value, bytes) else np.int32(value).tobytes()
    path.write_bytes(data)


@pytest.mark.parametrize("order", list(itertools.permutations((1, 2, 3))))
def test_every_axis_order_gives_the_same_map(tmp_path, order):
    start = np.array([4, -5, 6])
    density = read_map(save_map(tmp_path / "a.mrc", VALUES, VOXEL, order=order, start=start[np.subtract(order, 1)]))
    np.testing.assert_array_equal(density.values, VALUES)
    np.testing.assert_allclose([density.voxel, density.origin], [VOXEL, start * VOXEL], atol=1e-5)


def test_start_indices_follow_the_axis_order(tmp_path):
    density = read_map(save_map(tmp_path / "a.mrc", VALUES, VOXEL, order=(2, 3, 1), start=(1, 2, 3)))
    np.testing.assert_allclose(density.origin, [3.0, 1.1, 2.4], atol=1e-5)


@pytest.mark.parametrize(("start", "origin"), [(1, 0), (0, 1), (1, 1)])
def test_an_offset_is_applied_once(tmp_path, start, origin):
    index = np.array([3, -4, 5])
    density = read_map(save_map(tmp_path / "a.mrc", VALUES, VOXEL, start=start * index, origin=origin * index * VOXEL))
    np.testing.assert_allclose(density.origin, index * VOXEL, atol=1e-5)
    assert density.other_origin is None


@pytest.mark.parametrize("name", ["a.mrc", "a.map.gz", "a.ccp4.bz2"])
@pytest.mark.parametrize("origin", [(10.37, -3.21, 100.5), (10.0, -3.3, 120.0)])
def test_cropping_and_saving_moves_no_peak(tmp_path, name, origin):
    values = np.zeros((20, 22, 24), np.float32)
    values[9:12, 10, 13] = 1, 3, 2
    whole = read_map(save_map(tmp_path / "whole.mrc", values, VOXEL, origin=origin))
    write_map(whole.box(np.array([3, 5, 7]), np.array([12, 10, 11])), tmp_path / name)
    assert np.abs(peak(read_map(tmp_path / name)) - peak(whole)).max() < 1e-3
    assert mrcfile.validate(tmp_path / name, io.StringIO())


def test_programs_that_ignore_origin_place_our_maps(tmp_path):
    write_map(DensityMap(VALUES, VOXEL, np.array([2, -3, 4]) * VOXEL), tmp_path / "a.mrc")
    theirs = gemmi.read_ccp4_map(str(tmp_path / "a.mrc"), setup=True).grid
    assert theirs.interpolate_value(gemmi.Position(*np.array([3, -1, 7]) * VOXEL)) == pytest.approx(
        VALUES[1, 2, 3], 1e-4
    )


@pytest.mark.parametrize("dtype", ["i1", "<i2", "<u2", "<f2", ">f4", ">i2"])
@pytest.mark.parametrize("stamp", [None, b"\0\0\0\0", b"DA\0\0"])
def test_modes_and_byte_orders(tmp_path, dtype, stamp):
    path = save_map(tmp_path / "a.mrc", VALUES, VOXEL, dtype=dtype, ispg=0, dmin=5, dmax=-5, rms=-1)
    if stamp:
        patch(path, 53, stamp)
    density = read_map(path)
    assert density.values.dtype == np.float32
    np.testing.assert_array_equal(density.values, VALUES)


def test_half_floats_do_not_overflow(tmp_path):
    values = read_map(save_map(tmp_path / "a.mrc", VALUES + 300, VOXEL, dtype="f2")).values
    assert (values**2).sum() == pytest.approx(((VALUES.astype(float) + 300) ** 2).sum())


def test_imod_bytes_are_unsigned_unless_flagged(tmp_path):
    path = save_map(tmp_path / "a.mrc", (VALUES + 100).astype(np.uint8).view(np.int8), VOXEL, dtype="i1")
    patch(path, 38, 1146047817)
    np.testing.assert_array_equal(read_map(path).values, VALUES + 100)
    patch(path, 39, 1)
    assert read_map(path).values.min() < 0


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress])
def test_extended_headers_compression_and_truncation(tmp_path, compress):
    path = save_map(tmp_path / "a.MRC", VALUES, VOXEL)
    with mrcfile.open(path, "r+") as file:
        file.set_extended_header(np.ones(333, "u1"))
    whole = path.read_bytes()
    path.write_bytes(compress(whole))
    np.testing.assert_array_equal(read_map(path).values, VALUES)
    for damaged in (compress(whole[:-4]), compress(whole)[:-9]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="truncated"):
            read_map(path)


def test_a_skewed_cell_is_placed_correctly(tmp_path):
    shape, start, angles = np.array([30, 28, 26]), np.array([5, -9, 3]), (80.0, 105.0, 120.0)
    cell, centre = gemmi.UnitCell(*shape * VOXEL, *angles), start + (14.2, 13.5, 12.7)
    basis = np.array(cell.orth.mat.tolist()) / shape
    offsets = (np.moveaxis(np.indices(shape), 0, -1) + start - centre) @ basis.T
    path = save_map(tmp_path / "a.ccp4", np.exp(-(offsets**2).sum(-1) / 8), VOXEL, start=start, cellb=angles)
    np.testing.assert_allclose(peak(read_map(path)), basis @ centre, atol=0.01)


def with_rotation(path, text):
    with mrcfile.open(path, "r+") as file:
        file.add_label(f"Chimera rotation: {text}")
    return path


@pytest.mark.parametrize("offset", [{"start": (10, -20, 5)}, {"origin": np.multiply((10, -20, 5), VOXEL)}])
def test_a_map_that_chimerax_turned_is_turned_about_its_first_voxel(tmp_path, offset):
    centre = np.multiply((14.2, 13.5, 12.7), VOXEL)
    values = np.exp(-((np.moveaxis(np.indices((30, 28, 26)), 0, -1) * VOXEL - centre) ** 2).sum(-1) / 8)
    path = with_rotation(save_map(tmp_path / "a.mrc", values, VOXEL, **offset), "0.57735 0.57735 0.57735 120.0")
    # That turn takes x to y, y to z and z to x.
    np.testing.assert_allclose(peak(read_map(path)), np.multiply((10, -20, 5), VOXEL) + np.roll(centre, 1), atol=0.01)


def test_a_turn_of_nothing_changes_nothing(tmp_path):
    path = with_rotation(save_map(tmp_path / "a.mrc", VALUES, VOXEL), "0 0 1 0")
    np.testing.assert_array_equal(read_map(path).values, VALUES)


@pytest.mark.parametrize("text", ["0 0 1", "0 0 0 30", "0 0 1 nan", "a b c d"])
def test_a_damaged_rotation_is_refused(tmp_path, text):
    with pytest.raises(InputError, match="a.mrc.*rotation"):
        read_map(with_rotation(save_map(tmp_path / "a.mrc", VALUES, VOXEL), text))


@pytest.mark.parametrize("origin", [(0, 0, 0), (4, 5, 6)])
@pytest.mark.parametrize("unset", [1735289202, -(2**31), 10 * max(VALUES.shape) + 1])
def test_start_indices_that_were_never_set_are_ignored(tmp_path, unset, origin):
    density = read_map(save_map(tmp_path / "a.mrc", VALUES, VOXEL, start=(unset, 2, 3), origin=origin))
    assert (tuple(density.origin), density.other_origin) == (origin, None)


def test_a_small_box_far_from_zero_keeps_its_place(tmp_path):
    density = read_map(save_map(tmp_path / "a.mrc", VALUES, VOXEL, start=(10 * max(VALUES.shape), 0, 0)))
    assert density.origin[0] == pytest.approx(10 * max(VALUES.shape) * VOXEL[0])
    write_map(replace(density, origin=3 * density.origin), tmp_path / "b.mrc")
    np.testing.assert_allclose(read_map(tmp_path / "b.mrc").origin, 3 * density.origin, atol=1e-3)


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress])
@pytest.mark.parametrize("declared", [80, 100_000])
def test_an_extension_that_is_declared_but_absent_is_passed_over(tmp_path, compress, declared):
    path = save_map(tmp_path / "a.mrc", VALUES, VOXEL, nsymbt=declared)
    path.write_bytes(compress(path.read_bytes()))
    np.testing.assert_array_equal(read_map(path).values, VALUES)


def test_a_cell_of_zero_asks_for_the_voxel_size(tmp_path):
    path = save_map(tmp_path / "a.mrc", VALUES, 0.0, start=(1, 2, 3))
    with pytest.raises(UnknownVoxelSize, match="--voxel-size"):
        read_map(path)
    density = read_map(path, voxel_size=1.8)
    np.testing.assert_allclose([density.voxel, density.origin], [[1.8] * 3, [1.8, 3.6, 5.4]])
    with pytest.raises(InputError, match="not possible"):
        read_map(path, voxel_size=-1)


@pytest.mark.parametrize(
    ("values", "cause"),
    [(VALUES * 0, "every voxel is 0"), (np.where(VALUES > 5, VALUES, np.nan), "NaN"), (VALUES[..., :1], "2D image")],
)
@pytest.mark.filterwarnings("ignore:Data array contains NaN")
def test_maps_of_nothing_are_diagnosed(tmp_path, values, cause):
    with pytest.raises(InputError, match=cause):
        read_map(save_map(tmp_path / "a.mrc", values, VOXEL))


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize(("size", "cause"), [(4000, "over the limit"), (1024, "truncated")])
def test_a_false_size_claims_no_memory(tmp_path, compress, size, cause):
    path = save_map(tmp_path / "a.mrc", VALUES, VOXEL, nx=size, ny=size, nz=size)
    path.write_bytes(compress(path.read_bytes()))
    tracemalloc.start()
    with pytest.raises(InputError, match=cause):
        read_map(path)
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used < 50e6


@pytest.mark.filterwarnings("ignore:Data array contains NaN")
def test_large_maps_stay_on_disk_and_are_checked_where_used(tmp_path, monkeypatch):
    monkeypatch.setattr(mrc, "MAPPED_FROM_VOXELS", 100)
    values = VALUES.copy()
    values[5, 6, 8] = np.nan
    density = read_map(save_map(tmp_path / "a.mrc", values, VOXEL, order=(3, 1, 2), dtype=">f4"))
    assert not density.values.flags.owndata and not density.values.flags.writeable
    np.testing.assert_array_equal(density.box(np.zeros(3, int), np.full(3, 4)).values, VALUES[:4, :4, :4])
    with pytest.raises(InputError, match="NaN"):
        density.box(np.full(3, 3), np.full(3, 8))


@given(st.dictionaries(st.integers(0, 55), st.binary(min_size=4, max_size=4), min_size=1, max_size=3))
def test_any_header_opens_or_is_refused(tmp_path_factory, words):
    path = save_map(tmp_path_factory.mktemp("fuzz") / "a.mrc", VALUES, VOXEL, start=(1, 2, 3))
    for word, value in words.items():
        patch(path, word, value)
    try:
        density = read_map(path)
    except InputError as error:
        assert "a.mrc" in str(error)
    else:
        assert np.isfinite([density.origin, density.voxel]).all() and np.isfinite(density.values).all()


def test_public_maps_agree_with_gemmi(public_files):
    random = np.random.default_rng(0)
    for path in sorted((public_files / "formats" / "maps").iterdir()):
        if path.name.startswith("iota"):
            with pytest.raises(InputError, match="2D image"):
                read_map(path)
            continue
        ours = read_map(path)
        if path.suffix == ".bz2" or path.name.startswith("made_"):  # not all are within gemmi's reach
            twin = read_map(path.with_suffix("") if path.suffix == ".bz2" else path.with_name("emd_21457_seg.mrc"))
            np.testing.assert_array_equal(ours.origin, twin.origin)
            assert np.corrcoef(ours.values.ravel(), twin.values.ravel())[0, 1] > 0.9999
            continue
        theirs = gemmi.read_ccp4_map(str(path))
        ours = replace(ours, origin=ours.origin - [theirs.header_float(word) for word in (50, 51, 52)])
        theirs.setup(np.nan, gemmi.MapSetup.NoSymmetry)
        index = np.rint(np.array(ours.values.shape) * random.uniform(0.35, 0.65, (300, 3))).astype(int)
        points = [gemmi.Position(*xyz) for xyz in ours.origin + index * ours.voxel]
        expected = np.array([theirs.grid.interpolate_value(point) for point in points])
        known = np.isfinite(expected)
        assert known.sum() > 50, path.name
        # Skewed maps are interpolated, by splines here and linearly there.
        assert np.corrcoef(ours.values[tuple(index[known].T)], expected[known])[0, 1] > 0.95, path.name
