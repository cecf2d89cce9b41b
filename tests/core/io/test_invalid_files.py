"""Files that are intact HDF5 but hold impossible values are refused with the cause, before a large allocation."""

import shutil
import tracemalloc
import zlib
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from core.io.checkpoint_file import load_checkpoint, save_checkpoint
from core.io.project_file import load_project, load_without_pixels, save_project
from core.io.recovery_file import RecoveryRecord, load_recovery, save_recovery
from core.utils.errors import InputError

RELEASED = Path(__file__).with_name("released")


@pytest.fixture(params=["format-1", "format-2", "format-3", "recovery"])
def stored(request, tmp_path):
    """The path of a valid file, the name of its segment's group, and the function that loads it."""
    path = tmp_path / "a.h5"
    if request.param in ("format-1", "format-2"):
        shutil.copyfile(RELEASED / f"{request.param}.h5", path)
        return path, "vessels/0", load_project
    project = load_project(RELEASED / "format-2.h5")
    if request.param == "recovery":
        save_recovery(RecoveryRecord(project, None, None), path)
        return path, "network/segments/1", load_recovery
    save_project(project, path)
    return path, "network/segments/1", load_project


def replace_dataset(file, name, **arguments):
    attributes = dict(file.pop(name).attrs) if name in file else {}
    dataset = file.create_dataset(name, **arguments)
    dataset.attrs.update(attributes)
    return dataset


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("voxel_size_um", (0.0, 1, 1)),
        ("voxel_size_um", (1, -1.0, 1)),
        ("voxel_size_um", (1, 1, np.inf)),
        ("z_factor", 0.0),
        ("z_factor", np.nan),
    ],
)
def test_invalid_calibration_is_refused(stored, key, value):
    path, _, load = stored
    with h5py.File(path, "r+") as file:
        file["image"].attrs[key] = value
    with pytest.raises(InputError, match=f"a.h5 is damaged.*its {key} is"):
        load(path)


@pytest.mark.parametrize(
    ("key", "corrupt", "cause"),
    [
        ("origin_um", np.ones_like, "equal origins"),
        ("origin_um", lambda values: values[[0, 1, 1, 3]], "equal origins"),
        ("origin_um", lambda values: values[1:], "origin_um has the shape"),
        ("axes", np.zeros_like, "not orthonormal"),
        ("points_um", np.zeros_like, "coincide"),
        ("points_um", lambda values: values + np.inf, "not finite"),
        ("confidence", lambda values: values + 5, "confidence outside"),
        ("status", lambda values: values + 9, "unknown point status"),
        ("flags", lambda values: values.astype(float), "unknown section flags"),
    ],
)
def test_invalid_segment_array_is_refused(stored, key, corrupt, cause):
    path, segment_name, load = stored
    with h5py.File(path, "r+") as file:
        name = f"{segment_name}/{key}"
        replace_dataset(file, name, data=corrupt(file[name][()]))
    with pytest.raises(InputError, match=cause):
        load(path)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("image", (1, 10**5, 10**5, 10**5)),
        ("image", (1, 2**22, 2**21, 2**21)),
        ("{segment}/origin_um", (10**8, 3)),
        ("{segment}/pins", (10**8, 4)),
        ("{segment}/path", (10**15, 0)),
    ],
)
def test_huge_shape_is_refused(stored, name, shape):
    path, segment_name, load = stored
    name = name.format(segment=segment_name)
    with h5py.File(path, "r+") as file:
        replace_dataset(file, name, shape=shape, dtype="u1", chunks=True if all(shape) else None)
    with pytest.raises(InputError, match=f"damaged.*/{name}"):
        load(path)


@pytest.mark.parametrize("load", [load_project, load_without_pixels])
def test_small_chunk_that_declares_huge_plane_is_refused_without_allocation(tmp_path, load):
    path = shutil.copyfile(RELEASED / "format-2.h5", tmp_path / "a.h5")
    shape = (1, 1, 2**15, 2**15)
    with h5py.File(path, "r+") as file:
        image = replace_dataset(file, "image", shape=shape, dtype="u1", chunks=shape, compression="gzip")
        image.id.write_direct_chunk((0, 0, 0, 0), zlib.compress(b"0"))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="part of /image is missing"):
            load(path)
        _, peak_byte_count = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_byte_count < 2**24


def test_constant_image_is_not_mistaken_for_incomplete_one(tmp_path):
    path = shutil.copyfile(RELEASED / "format-2.h5", tmp_path / "a.h5")
    pixels = np.zeros((1, 1, 4000, 4000), np.uint8)
    with h5py.File(path, "r+") as file:
        replace_dataset(file, "image", data=pixels, chunks=pixels.shape, compression=9)
    assert load_project(path).stack.image.shape == pixels.shape


@pytest.mark.parametrize("version", [1, 3])
def test_checkpoint_with_non_finite_array_is_refused(tmp_path, version):
    path = shutil.copyfile(RELEASED / "oss-hmm-1.h5", tmp_path / "model.h5")
    if version == 1:
        with h5py.File(path, "r+") as file:
            file["gaussians"][0] = np.nan
    else:
        save_checkpoint(replace(load_checkpoint(path), arrays={"gaussians": np.array([np.nan])}), path)
    with pytest.raises(InputError, match="gaussians is not finite"):
        load_checkpoint(path)
