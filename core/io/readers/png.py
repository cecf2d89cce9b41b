"""PNG, read as a single plane."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

from core.io.readers.palette import apply_palette
from core.io.readers.series import FrameArray, ImageSeries, SeriesLoader
from core.utils.arrays import Pixels
from core.utils.errors import InputError


@contextmanager
def open_file(path: Path) -> Iterator[list[SeriesLoader]]:
    with Image.open(path, formats=["PNG"]) as image:
        yield [partial(_load_series, path, image)]


def _load_series(path: Path, image: Image.Image) -> ImageSeries:
    if getattr(image, "is_animated", False):
        raise InputError(f"{path.name} is an animation. Save its frames as a TIFF stack.")
    pixels = _read_pixels(path, image)
    array = FrameArray(pixels.shape, pixels.dtype, index_axis_count=0, read_frame=lambda _: pixels)
    return ImageSeries(name="", axes="YXS"[: pixels.ndim], array=array)


def _read_pixels(path: Path, image: Image.Image) -> Pixels:
    """Return the image as (y, x) or (y, x, sample)."""
    if image.mode == "P":
        return apply_palette(np.asarray(image), np.array(image.getpalette(), np.uint8).reshape(-1, 3))
    sample_count = len(image.getbands())
    if sample_count == 1:
        return np.asarray(image)
    # Pillow reduces 16-bit samples to 8 bits. imagecodecs appends an alpha sample if one color is transparent.
    return imagecodecs.png_decode(path.read_bytes())[..., :sample_count]
