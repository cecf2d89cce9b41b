import imagecodecs
import numpy as np
import pytest
from PIL import Image

from core.io.stack_file import read_stack
from core.utils.errors import InputError

PIXELS_CYX = np.random.default_rng(0).integers(2**16, size=(4, 16, 18), dtype=np.uint16)
INDICES = PIXELS_CYX[0].astype(np.uint8)
SHUFFLED_COLORS = np.random.default_rng(0).integers(256, size=(256, 3), dtype=np.uint8)
SHUFFLED_LEVELS = SHUFFLED_COLORS[:, :1]
RAMP = np.arange(256)


@pytest.mark.parametrize(
    ("indices", "palette", "expected_cyx"),
    [
        pytest.param(INDICES, SHUFFLED_LEVELS * [1, 1, 1], [SHUFFLED_LEVELS[INDICES, 0]], id="gray"),
        pytest.param(INDICES, SHUFFLED_LEVELS * [0, 1, 0], [SHUFFLED_LEVELS[INDICES, 0]], id="one dye"),
        pytest.param(INDICES, SHUFFLED_COLORS, SHUFFLED_COLORS.T[:, INDICES], id="three dyes"),
        pytest.param(INDICES, np.stack([RAMP, RAMP**2 // 255, 255 - RAMP], 1), [INDICES], id="lookup table"),
        pytest.param(INDICES % 3, SHUFFLED_COLORS, [INDICES % 3], id="labels"),
    ],
)
def test_read_stack_applies_palette_unless_it_only_displays_indices(tmp_path, indices, palette, expected_cyx):
    image = Image.fromarray(indices)
    image.putpalette(palette.astype(np.uint8).tobytes())
    image.save(tmp_path / "a.png")
    assert np.array_equal(read_stack(tmp_path / "a.png").image[:, 0], expected_cyx)


@pytest.mark.parametrize("channel_count", [1, 2, 3, 4])
def test_read_stack_keeps_16_bits_of_every_sample(tmp_path, channel_count):
    pixels_cyx = PIXELS_CYX[:channel_count]
    imagecodecs.imwrite(tmp_path / "a.png", np.stack(pixels_cyx, -1))
    assert np.array_equal(read_stack(tmp_path / "a.png").image[:, 0], pixels_cyx)


@pytest.mark.parametrize("color_count", [1, 3])
def test_read_stack_drops_constant_alpha(tmp_path, color_count):
    colors = PIXELS_CYX[:color_count]
    imagecodecs.imwrite(tmp_path / "a.png", np.stack([*colors, np.full_like(colors[0], 2**16 - 1)], -1))
    assert np.array_equal(read_stack(tmp_path / "a.png").image[:, 0], colors)


def test_read_stack_rejects_animation(tmp_path):
    Image.fromarray(INDICES).save(tmp_path / "a.png", save_all=True, append_images=[Image.fromarray(~INDICES)])
    with pytest.raises(InputError, match="animation"):
        read_stack(tmp_path / "a.png")
