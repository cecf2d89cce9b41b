"""A directory with one TIFF or PNG file per slice. Files whose names differ only in their numbers form a series.

The name `rat3_z07_ch1.tif` is parsed into the template ("rat", "_z", "_ch", "") and the numbers (3, 7, 1).
Each number that varies between the files of a template becomes an axis.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from math import prod
from pathlib import Path

import numpy as np

from core.io.readers import png, tiff
from core.io.readers.series import FrameArray, ImageSeries, SeriesLoader
from core.utils.arrays import Pixels
from core.utils.errors import InputError

_READER_BY_SUFFIX = {".tif": tiff, ".tiff": tiff, ".png": png}
_KEYWORDS_BY_AXIS = {"Z": "z|slice|plane", "C": "c|ch|channel", "T": "t|time|frame"}

type _Template = tuple[str, ...]
"""The text before, between and after the numbers in a file's stem."""
type _PathByNumbers = dict[tuple[int, ...], Path]


@contextmanager
def open_file(directory: Path) -> Iterator[list[SeriesLoader]]:
    groups = _group_files_by_template(directory)
    # A file with a unique template, such as a projection, is ignored if the directory also holds a sequence.
    sequences = {template: paths for template, paths in groups.items() if len(paths) > 1}
    yield [partial(_load_series, template, paths) for template, paths in (sequences or groups).items()]


def _group_files_by_template(directory: Path) -> dict[_Template, _PathByNumbers]:
    groups: dict[_Template, _PathByNumbers] = defaultdict(dict)
    for path in sorted(directory.iterdir()):
        if path.suffix.lower() not in _READER_BY_SUFFIX or path.name.startswith("."):
            continue
        template = tuple(re.split(r"\d+", path.stem))
        numbers = tuple(map(int, re.findall(r"\d+", path.stem)))
        paths = groups[template]
        if numbers in paths:
            raise InputError(
                f"{paths[numbers].name} and {path.name} are the same slice. Remove one from {directory.name}."
            )
        paths[numbers] = path
    return groups


def _load_series(template: _Template, paths: _PathByNumbers) -> ImageSeries:
    # A field is the position of one number in the template.
    field_ranges = [_infer_range(sorted(set(numbers))) for numbers in zip(*paths, strict=True)]
    _check_no_slice_is_missing(template, paths, field_ranges)
    first_slice = _read_slice(next(iter(paths.values())))
    slice_shape = first_slice.array.shape
    dtype = first_slice.array.dtype
    varying_fields = [field for field, field_range in enumerate(field_ranges) if len(field_range) > 1]

    def read_frame(frame_index: tuple[int, ...]) -> Pixels:
        index_by_field = dict(zip(varying_fields, frame_index, strict=True))
        numbers = tuple(field_range[index_by_field.get(field, 0)] for field, field_range in enumerate(field_ranges))
        path = paths[numbers]
        pixels = _read_slice(path).array
        if pixels.shape != slice_shape or pixels.dtype != dtype:
            raise InputError(f"{path.name} differs from the other slices in size or bit depth.")
        return np.asarray(pixels)

    index_axes = "".join(_infer_axis(template[field]) for field in varying_fields)
    if "Z" not in index_axes and "?" not in index_axes:
        # Fiji prefixes slice numbers with t when it has labeled a z stack as a time series.
        index_axes = index_axes.replace("T", "Z")
    index_shape = [len(field_ranges[field]) for field in varying_fields]
    array = FrameArray((*index_shape, *slice_shape), dtype, len(index_shape), read_frame)
    # A single slice records no z step, whichever the step was.
    return replace(
        first_slice, name="#".join(template), axes=index_axes + first_slice.axes, array=array, suggested_z_step_um=None
    )


def _infer_range(sorted_numbers: list[int]) -> range:
    """Return the shortest range that contains all of `sorted_numbers`."""
    step = int(np.gcd.reduce(np.diff(sorted_numbers))) if len(sorted_numbers) > 1 else 1
    return range(sorted_numbers[0], sorted_numbers[-1] + 1, step)


def _check_no_slice_is_missing(template: _Template, paths: _PathByNumbers, field_ranges: list[range]) -> None:
    for numbers in product(*field_ranges):
        if numbers not in paths:
            stem = "".join(f"{text}{number}" for text, number in zip(template, (*numbers, ""), strict=True))
            raise InputError(
                f"The slice {stem} is missing from the folder. Without it, all later ones would be misplaced."
            )


def _infer_axis(prefix: str) -> str:
    """Return the axis code that `prefix`, the text before a number, ends with a keyword for, or else "?"."""
    for axis, keywords in _KEYWORDS_BY_AXIS.items():
        if re.search(f"(?i)(^|[^a-z])({keywords})[ _=-]?$", prefix):
            return axis
    return "?"


def _read_slice(path: Path) -> ImageSeries:
    """Return the first series of `path` with its pixels in memory, so that it remains valid after the file closes."""
    reader = _READER_BY_SUFFIX[path.suffix.lower()]
    try:
        with reader.open_file(path) as loaders:
            series = loaders[0]()
            if series.get_size("CYXS") < prod(series.array.shape):
                raise InputError(f"{path.name} is a stack itself, not a slice. Open it instead of its folder.")
            full_slices = (slice(None),) * len(series.axes)
            return replace(series, array=series.array[full_slices])
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"The slice {path.name} is damaged or truncated ({error}).") from error
