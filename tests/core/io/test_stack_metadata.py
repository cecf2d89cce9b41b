from math import nan

import numpy as np
import pytest

from core.io.readers.series import ImageSeries
from core.io.stack_axes import resolve_axes
from core.io.stack_metadata import normalize_metadata

ARRAY_TCZYX = np.zeros((3, 2, 3, 4, 4))


@pytest.mark.parametrize(
    ("field_name", "recorded_value", "expected_value"),
    [
        ("channel_names", (" CD31\0", "None"), ("CD31", "")),
        ("channel_names", ("Channel:0:0", "null"), ()),
        ("channel_names", ("CD31",), ()),
        ("timestamps_s", (100, 110.6, 130), (0, 10.6, 30)),
        ("timestamps_s", (0, 1), ()),
        ("timestamps_s", (5, 5, 5), ()),
        ("timestamps_s", (0, nan, 2), ()),
        ("voxel_size_um", (0, nan, 0.5), (None, None, 0.5)),
        ("immersion_index", -1, None),
        ("numerical_aperture", 0, None),
        ("suggested_z_step_um", 1, None),
    ],
)
def test_normalize_metadata_keeps_only_plausible_values(field_name, recorded_value, expected_value):
    series = ImageSeries("", "TCZYX", ARRAY_TCZYX, **{field_name: recorded_value})
    assert getattr(normalize_metadata(series), field_name) == expected_value


def test_resolve_axes_drops_timestamps_of_renamed_axis():
    series = ImageSeries("", "TCZYX", ARRAY_TCZYX, timestamps_s=(0, 1, 2))
    assert resolve_axes(series, "TZCYX", "a").timestamps_s == (0, 1, 2)
    assert resolve_axes(series, "ZCTYX", "a").timestamps_s == ()
