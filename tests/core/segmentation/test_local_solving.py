"""A point constraint and the preview of a section are solved on the same inputs as the search."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from core.domain.channels import ChannelSelection
from core.domain.edits import PointConstraint
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.export.messages import format_summary
from core.imaging.diffusion import diffuse_volume, estimate_contrast
from core.imaging.volume import VolumeView
from core.measurement.sections import measure_sections
from core.segmentation import solver_inputs
from core.segmentation.pipeline import add_point_constraint, find_segment, inspect_section, preview_diffusion
from tests.distance_fields import draw_solid, draw_wall, make_grid


def make_tube_stack(draw_dye, shape=(14, 64, 64), slope=0.0):
    """Return a noisy image of a tube through y = x = 32, whose x increases by `slope` per plane."""
    z, y, x = np.moveaxis(make_grid(*shape), -1, 0)
    dye = draw_dye(np.hypot(y - 32, x - 32 - slope * (z - shape[0] // 2)))
    return Stack(np.random.default_rng(0).poisson(2 + 40 * dye)[None].astype(np.uint8), (1, 1, 1), "a")


def draw_bright_wall(distance):
    return draw_wall(distance, 14, 18)


def measure_preview_error(stack, config, segment):
    """Return the mean distance from the preview of the middle section to the nearest border point of the search."""
    section = len(segment) // 2
    inspection = inspect_section(stack, config, segment, section)
    assert inspection.is_closed == segment.is_closed
    return abs(inspection.borders[..., None] - segment.get_contours(section)[:, None]).min(-1).mean()


@pytest.fixture(scope="module")
def hidden_wall():
    """A dark lumen in bright tissue, and its segment, which has one border."""
    stack = make_tube_stack(lambda distance: draw_solid(distance - 16))
    return stack, find_segment(stack, RunConfig(Settings(axis="z", seed_zyx=(7, 32, 32))))


def test_constraint_reads_diffused_image_near_its_section_only(tube, monkeypatch):
    stack = make_tube_stack(draw_bright_wall, (200, 64, 64))
    segment = tube(14, 18, section_count=200, center_um=(32, 32))
    constraint = PointConstraint(1, (100, 32, 52))
    diffuse = Mock(wraps=diffuse_volume)
    monkeypatch.setattr(solver_inputs, "diffuse_volume", diffuse)
    actual, _ = add_point_constraint(stack, RunConfig(Settings(diffusion="on")), segment, constraint)
    assert 0 < sum(call.args[0].image.size for call in diffuse.call_args_list) < stack.image.size / 2

    diffused = diffuse_volume(VolumeView.from_stack(stack, stack.image[0]))
    expected, _ = add_point_constraint(replace(stack, image=diffused.image[None]), RunConfig(), segment, constraint)
    undiffused, _ = add_point_constraint(stack, RunConfig(), segment, constraint)
    assert abs(actual.points_um - expected.points_um).max() < abs(undiffused.points_um - expected.points_um).max() / 5


def test_dim_part_is_diffused_with_contrast_of_whole_vessel(tube, monkeypatch):
    stack = make_tube_stack(draw_bright_wall, (160, 64, 64))
    stack = replace(stack, image=np.concatenate([stack.image[:, :100] // 4, stack.image[:, 100:]], 1))
    segment = tube(14, 18, section_count=160, center_um=(32, 32))
    config = RunConfig(Settings(diffusion="on"))
    diffuse = Mock(wraps=diffuse_volume)
    monkeypatch.setattr(solver_inputs, "diffuse_volume", diffuse)
    inspect_section(stack, config, segment, 10)
    add_point_constraint(stack, config, segment, PointConstraint(1, (10, 32, 52)))
    [contrast] = {call.kwargs["contrast"] for call in diffuse.call_args_list}
    assert contrast == estimate_contrast(VolumeView.from_stack(stack, stack.image[0]))


def test_hidden_wall_has_no_thickness(hidden_wall):
    _, segment = hidden_wall
    assert abs(segment.get_contours()).mean((0, 2)) == pytest.approx([16], abs=0.4)
    assert np.isnan(measure_sections(segment)["wall_thickness_um"]).all()
    assert "as bright as the tissue" in format_summary(segment)


def test_constraint_on_hidden_wall_moves_only_nearby_border(hidden_wall):
    stack, segment = hidden_wall
    constrained, _ = add_point_constraint(stack, RunConfig(), segment, PointConstraint(0, (7, 32, 45)))
    [surface] = constrained.get_surfaces()
    assert np.linalg.norm(surface - (7, 32, 45), axis=-1).min() < 0.5
    assert abs(surface - segment.get_surfaces()[0])[surface[..., 2] < 32].max() < 0.3


def test_preview_of_hidden_wall_has_one_border(hidden_wall):
    stack, segment = hidden_wall
    assert len(inspect_section(stack, RunConfig(), segment, 7).borders) == 1
    assert measure_preview_error(stack, RunConfig(), segment) < 0.3


def test_preview_solves_image_planes_if_search_did():
    stack = make_tube_stack(draw_bright_wall, slope=0.7)
    config = RunConfig(Settings(axis="z"))
    assert measure_preview_error(stack, config, find_segment(stack, config)) < 0.3


def test_preview_of_partly_imaged_vessel_is_open():
    stack = make_tube_stack(draw_bright_wall, (14, 38, 64))
    config = RunConfig(Settings(axis="z", seed_zyx=(7, 32, 32)))
    segment = find_segment(stack, config)
    assert not segment.is_closed
    assert measure_preview_error(stack, config, segment) < 0.3


def test_preview_diffusion_diffuses_each_border_separately():
    images = [make_tube_stack(draw_dye).image[0] for draw_dye in (draw_bright_wall, lambda distance: distance < 14)]
    stack = Stack(np.stack(images), (1, 1, 1), "a")

    def preview_channels(inner, outer=()):
        return preview_diffusion(stack, RunConfig(channels=ChannelSelection(inner, outer)), 0, 7)

    assert preview_channels((0,), (1,)) == pytest.approx(preview_channels((0,)) + preview_channels((1,)))
