import numpy as np
import pytest

from benchmarks.real_tissue import measure_centerline_in_mask, measure_tubule_overlap
from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.geometry.frames import SectionFrames

SHAPE_ZYX = (64, 48, 48)


def make_cylinder(radius_px):
    """Return a segment along z, through the middle of `SHAPE_ZYX`."""
    frames = SectionFrames.from_image_planes(0, np.arange(SHAPE_ZYX[0]))
    circle = np.exp(2j * np.pi * np.arange(90) / 90)
    borders = np.tile(24 + 24j + np.outer([radius_px, radius_px + 3], circle), (len(frames), 1, 1))
    return VesselSegment.from_px(frames, borders, np.ones(borders.shape), np.zeros(borders.shape, int), 1, None)


def test_measure_centerline_in_mask_returns_fraction_of_length():
    mask = np.zeros((16, 48, 48), np.uint8)
    mask[:4, 20:28, 20:28] = 1
    assert measure_centerline_in_mask(make_cylinder(8), mask, (5, 1, 1)) == pytest.approx(18 / 64)


@pytest.mark.parametrize(("radius_px", "expected"), [(12, 1), (6, 0.25)])
def test_measure_tubule_overlap_ignores_other_dark_regions(radius_px, expected):
    _, y, x = np.indices(SHAPE_ZYX)
    distances_px = np.hypot(y - 24, x - 24)
    image = np.where((distances_px > 12) & (distances_px < 20), 200, 40).astype(np.uint8)
    overlap = measure_tubule_overlap(make_cylinder(radius_px), Stack(image[None], (1, 1, 1), "tubule"), (44, 24, 24))
    assert overlap == pytest.approx(expected, rel=0.06)
