import numpy as np
import pytest
import tifffile
from PIL import Image

from core.io.stack_file import read_stack
from core.utils.errors import InputError

PIXELS_CZYX = np.random.default_rng(0).integers(4096, size=(2, 12, 16, 18), dtype=np.uint16)
VOLUME = PIXELS_CZYX[0]


def write_slices(directory, volume, name_template="z{}.tif"):
    for slice_number, plane in enumerate(volume, 1):
        Image.fromarray(plane).save(directory / name_template.format(slice_number))


@pytest.mark.parametrize("name_template", ["z{}.tif", "rat 3_{:03}.png", "stack_t{}.tiff"])
def test_read_stack_sorts_slices_numerically_and_ignores_other_files(tmp_path, name_template):
    write_slices(tmp_path, VOLUME, name_template)
    write_slices(tmp_path, VOLUME[:1, :8], "MAX_projection{}.tif")
    (tmp_path / "notes.txt").touch()
    (tmp_path / f"._{name_template.format(1)}").touch()
    assert np.array_equal(read_stack(tmp_path).image, [VOLUME])


def test_read_stack_infers_channels_from_slice_names(tmp_path):
    for channel_index, volume in enumerate(PIXELS_CZYX):
        write_slices(tmp_path, volume, f"Series003_z{{}}_ch0{channel_index}.tif")
    assert np.array_equal(read_stack(tmp_path).image, PIXELS_CZYX)


@pytest.mark.parametrize(
    ("corrupt_file", "expected_message"),
    [
        pytest.param(lambda path: path.unlink(), "z7 is missing", id="missing"),
        pytest.param(lambda path: path.write_bytes(path.read_bytes()[:300]), "z7.tif is", id="truncated"),
        pytest.param(lambda path: tifffile.imwrite(path, VOLUME[0, :9]), "z7.tif differs", id="wrong shape"),
    ],
)
def test_read_stack_names_invalid_slice(tmp_path, corrupt_file, expected_message):
    write_slices(tmp_path, VOLUME)
    corrupt_file(tmp_path / "z7.tif")
    with pytest.raises(InputError, match=expected_message):
        read_stack(tmp_path)
