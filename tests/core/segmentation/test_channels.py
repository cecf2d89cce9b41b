"""Segmenting a sum of channels, or each border in a separate channel."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from core.domain.channels import ChannelSelection
from core.domain.run import RunConfig
from core.domain.stack import Stack
from core.measurement.sections import measure_sections
from core.segmentation.pipeline import find_segment


def draw_annulus(inner_radius, outer_radius):
    radius = np.hypot(*np.mgrid[-50:50, -50:50])
    return np.tile((inner_radius < radius) & (radius < outer_radius), (8, 1, 1))


def make_stack(*channel_masks):
    intensity = gaussian_filter(np.array(channel_masks, float), 0.8, axes=(2, 3))
    return Stack(np.random.default_rng(0).poisson(3 + 60 * intensity).astype(np.uint8), (1, 1, 1), "a.tif")


def measure_diameters(stack, channels):
    table = measure_sections(find_segment(stack, RunConfig(channels=channels)))
    return [np.median(table[f"{border}_diameter_um"]) for border in ("inner", "outer")]


def test_summed_channels_give_whole_wall():
    stack = make_stack(draw_annulus(20, 25), draw_annulus(25, 30))
    assert measure_diameters(stack, ChannelSelection((0, 1))) == pytest.approx([40, 60], abs=0.6)


@pytest.mark.parametrize("inner_radii", [(20, 23), (-1, 20)], ids=["lining", "filled"])
def test_each_border_is_found_in_its_channel(inner_radii):
    stack = make_stack(draw_annulus(*inner_radii), draw_annulus(26, 31))
    assert measure_diameters(stack, ChannelSelection((0,), (1,))) == pytest.approx([40, 62], abs=1)
