import numpy as np
import pytest
import tifffile

from core.domain.stack import StackSource
from core.io.stack_file import describe_stack, read_stack
from core.utils.errors import AxesError, InputError

PIXELS_TZCYX = np.random.default_rng(0).integers(4096, size=(2, 6, 2, 16, 18), dtype=np.int16)
FLYBACK_PIXELS = np.concatenate([PIXELS_TZCYX, np.zeros_like(PIXELS_TZCYX[:, :2])], 1)
SETTINGS = {
    "hChannels.channelSave": "[1;3]",
    "hChannels.channelName": "{'CD31' 'unused' 'SMA'}",
    "hRoiManager.imagingFovUm": "[-4.5 -4;4.5 -4;4.5 4;-4.5 4]",
    "hStackManager.enable": "true",
    "hStackManager.actualNumSlices": 6,
    "hStackManager.actualStackZStepSize": 2,
    "hStackManager.framesPerSlice": 1,
}
FAST_SETTINGS = {
    "hStackManager.stackMode": "'fast'",
    "hStackManager.framesPerSlice": "Inf",
    "hStackManager.numFramesPerVolume": 6,
    "hStackManager.numFramesPerVolumeWithFlyback": 8,
}
AVERAGING_SETTINGS = {"hStackManager.framesPerSlice": 8, "hScan2D.logAverageFactor": 4}


def write_scanimage(directory, pixels, settings):
    """Write the planes of `pixels` in C order, at intervals of 0.25 s."""
    path = directory / "a.tif"
    software = "".join(f"SI.{name} = {value}\n" for name, value in (SETTINGS | settings).items())
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for page_index, plane in enumerate(pixels.reshape(-1, 16, 18)):
            file.write(plane, software=software, description=f"frameTimestamps_sec = {page_index / 4}", metadata=None)
    return path


@pytest.mark.parametrize(
    ("stored_pixels", "settings", "expected_interval_s"),
    [
        pytest.param(PIXELS_TZCYX, {}, 3, id="volumes"),
        pytest.param(PIXELS_TZCYX, AVERAGING_SETTINGS | {"hScan2D.logAverageFactor": 8}, 3, id="averaged volumes"),
        pytest.param(PIXELS_TZCYX.swapaxes(0, 1), AVERAGING_SETTINGS, 0.5, id="repeated frames"),
        pytest.param(FLYBACK_PIXELS, FAST_SETTINGS, 4, id="flyback"),
        pytest.param(FLYBACK_PIXELS, {"hFastZ.enable": "true", "hFastZ.numDiscardFlybackFrames": 2}, 4, id="2016"),
    ],
)
def test_read_stack_derives_layout_from_settings(tmp_path, stored_pixels, settings, expected_interval_s):
    source = StackSource(write_scanimage(tmp_path, stored_pixels, settings), time=2)
    stack = read_stack(source)
    assert np.array_equal(stack.image, PIXELS_TZCYX[1].swapaxes(0, 1))
    assert stack.voxel_size_um == (2, 0.5, 0.5)
    assert stack.channel_names == ("CD31", "SMA")
    assert describe_stack(source).timestamps_s == (0, expected_interval_s)


@pytest.mark.parametrize(
    ("positions_um", "expected_step_um", "is_descending"),
    [("[10 7 4 1 -2 -5]", 3, True), ("[0 1 2 10 11 12]", None, False)],
)
def test_read_stack_takes_z_step_from_slice_positions(tmp_path, positions_um, expected_step_um, is_descending):
    stack = read_stack(write_scanimage(tmp_path, PIXELS_TZCYX[0], {"hStackManager.zs": positions_um}))
    assert stack.voxel_size_um[0] == expected_step_um
    assert stack.is_z_descending == is_descending


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"hStackManager.actualNumSlices": 7}, "truncated"),
        ({"hScan2D.logAverageFactor": 2}, "averages 2 frames"),
        ({"hStackManager.enable": "false"}, "2D movie of 12 frames"),
    ],
)
def test_read_stack_rejects_pages_that_are_not_whole_volumes(tmp_path, settings, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_stack(write_scanimage(tmp_path, PIXELS_TZCYX, settings))


def test_read_stack_requires_axes_for_version_3(tmp_path):
    path = tmp_path / "a.tif"
    volume = PIXELS_TZCYX[0, :, 0]
    with tifffile.TiffWriter(path) as file:
        for plane in volume:
            file.write(plane, description="state.acq.numberOfZSlices=6", metadata=None)
    with pytest.raises(AxesError):
        read_stack(path)
    assert np.array_equal(read_stack(StackSource(path, axes="ZYX")).image, [volume])
