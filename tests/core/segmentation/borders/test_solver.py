"""`BorderSolver` alone, on tracks that are as inexact as the detector's."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from scipy.special import erf

from core.domain.diagnostics import DiagnosticCode
from core.domain.methods import CNN_GRAPH_CUT
from core.domain.settings import Settings
from core.geometry import contours
from core.geometry.frames import SectionFrames
from core.imaging.volume import VolumeView
from core.io.checkpoint_file import load_bundled_checkpoint
from core.nn.segmentation_networks import SegmentationNetworks
from core.segmentation.borders.fine_pass import InputVolume
from core.segmentation.borders.solver import BorderSolver
from core.segmentation.borders.solver_parameters import DEFAULT_SOLVER_PARAMETERS
from core.segmentation.detection.track import Track
from core.utils.progress import ignore_progress
from tests.distance_fields import draw_solid, draw_wall, make_grid

CENTER = 64 + 64j


def load_networks():
    return SegmentationNetworks.from_checkpoint(load_bundled_checkpoint(CNN_GRAPH_CUT))


def solve_tube(
    get_distance, draw_dye, lumens, thickness_px, *, plane_count=1, max_count=np.inf, networks=None, **settings
):
    """Solve a tube along z. `lumens` is the track's (section, point) inner border, relative to `CENTER`."""
    z, y, x = np.moveaxis(make_grid(plane_count, 128, 128), -1, 0)
    dye = draw_dye(get_distance(z, x + 1j * y - CENTER))
    image = np.random.default_rng(0).poisson(3 + 60 * gaussian_filter(dye, 0.8)).clip(max=max_count)
    lumens = np.atleast_2d(lumens)
    borders = CENTER + np.stack([lumens, lumens + thickness_px * contours.compute_normals(lumens)], 1)
    frames = SectionFrames.from_image_planes(0, np.linspace(0, plane_count - 1, len(lumens)))
    has_bright_lumen = bool(dye[0, 64, 64] > dye[0, 0, 0])
    inputs = [InputVolume(VolumeView(image.astype(np.float32), 0, (1, 1, 1)), has_bright_lumen)]
    solver = BorderSolver(networks or load_networks(), inputs, 1, Settings(**settings))
    segment = solver.solve(Track(frames, borders, 0, has_bright_lumen), ignore_progress, lambda _: None)
    z, y, x = np.moveaxis(segment.get_surfaces(), -1, 0)
    return segment, get_distance(z, x + 1j * y - CENTER)


def draw_thin_wall(distance):
    return draw_wall(distance, 0, 4)


def draw_thin_lining(distance):
    return 3 * draw_wall(distance, -0.4, 0.4)


def make_circle(radius_px):
    return radius_px * contours.make_unit_circle(32)


def get_codes(segment):
    return [diagnostic.code for diagnostic in segment.diagnostics]


@pytest.mark.parametrize("scale", [0.35, 1.8])
def test_solver_reaches_wall_from_displaced_sector(scale):
    circle = make_circle(32)
    lumen = circle * scale ** np.exp(3 * (np.cos(np.angle(circle)) - 1))
    _, distances = solve_tube(lambda _, points: abs(points) - 32, draw_thin_wall, lumen, 2)
    assert abs(distances - np.array([0, 4])[:, None, None]).max() < 1


def test_solver_finds_collapsed_lumen_from_round_track():
    def get_distance(_, points):
        return abs(points - points.real.clip(-30, 30)) - 6

    segment, distances = solve_tube(get_distance, draw_thin_wall, [make_circle(14)] * 2, 3, plane_count=8)
    assert abs(distances[0]).mean() < 0.5
    assert np.ptp(segment.get_surfaces()[0, ..., 2], axis=1) == pytest.approx(72, abs=2)


@pytest.mark.slow
def test_solver_follows_threefold_radius_that_track_underestimates():
    def get_radius(z):
        return 14 + 28 * np.exp(-0.5 * ((z - 100) / 24) ** 2)

    def get_distance(z, points):
        return (abs(points) - get_radius(z)) / np.hypot(1, get_radius(z + 0.5) - get_radius(z - 0.5))

    radii = 14 * (get_radius(np.linspace(0, 119, 16)) / 14) ** 0.3
    segment, distances = solve_tube(get_distance, draw_thin_wall, make_circle(radii[:, None]), 4, plane_count=120)
    assert len(segment) == 120
    assert abs(distances[0]).mean(1).max() < 0.6


@pytest.mark.parametrize("scale", [0.7, 1.4])
def test_solver_measures_filled_capillary(scale):
    lumens = [make_circle(2 * scale) + 0.5] * 2
    segment, distances = solve_tube(
        lambda _, points: abs(points) - 2, lambda d: draw_solid(-d), lumens, 0, plane_count=16
    )
    assert len(segment) == 16
    assert abs(distances).mean() < 0.5


@pytest.mark.parametrize(
    ("draw_dye", "settings", "expected_code"),
    [
        (draw_solid, {}, DiagnosticCode.OUTER_BORDER_HIDDEN),
        (draw_solid, {"appearance": "bright"}, DiagnosticCode.OUTER_BORDER_HIDDEN),
        (lambda distance: draw_solid(-distance), {}, DiagnosticCode.WALL_NOT_VISIBLE),
        (draw_thin_lining, {"appearance": "lining"}, DiagnosticCode.WALL_TOO_THIN),
    ],
)
def test_solver_gives_one_border_with_reason(draw_dye, settings, expected_code):
    lumens = [make_circle(18)] * 2
    segment, distances = solve_tube(lambda _, points: abs(points) - 20, draw_dye, lumens, 3, plane_count=8, **settings)
    assert segment.border_count == 1
    assert get_codes(segment) == [expected_code]
    assert abs(distances).mean() < 0.4


def test_min_thickness_gives_hidden_wall_an_outer_border():
    segment, distances = solve_tube(
        lambda _, points: abs(points) - 20, draw_solid, make_circle(18), 3, min_thickness_um=6
    )
    assert not segment.diagnostics
    assert (distances[1] - distances[0]).min() > 5.5


@pytest.mark.parametrize(("max_count", "expected_codes"), [(30, [DiagnosticCode.WALL_SATURATED]), (90, [])])
def test_solver_reports_saturated_wall(max_count, expected_codes):
    segment, _ = solve_tube(lambda _, points: abs(points) - 20, draw_thin_wall, make_circle(20), 4, max_count=max_count)
    assert get_codes(segment) == expected_codes


def test_confidence_follows_predicted_error_and_calibration():
    networks = load_networks()
    emission = networks.emission.with_output_count(8).requires_grad_(False)
    error_states = np.array([1, 3])
    emission.head.weight[6:] = 0
    emission.head.bias[6:] = torch.tensor(error_states).log()
    networks = replace(networks, emission=emission, error_calibration=(2, 0.5))
    segment, _ = solve_tube(lambda _, points: abs(points) - 20, draw_thin_wall, make_circle(20), 4, networks=networks)
    sigmas_px = 2 * np.sqrt(np.sqrt(np.pi / 2) * error_states * DEFAULT_SOLVER_PARAMETERS.final_min_step_px)
    assert np.median(segment.confidence[0], 1) == pytest.approx(erf(1.5 / np.sqrt(2) / sigmas_px), abs=0.01)
