from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from benchmarks.accuracy import compute_dataset_overlaps
from core.domain.edits import Edits
from core.domain.enums import PointStatus
from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.measurement.sections import measure_sections
from core.metrics.phantom_score import score_phantom
from core.segmentation.pipeline import find_segment
from core.synthetic.parameters import PhantomParameters
from core.synthetic.phantom import make_phantom
from core.utils.errors import NoVesselError
from resources import RESOURCE_DIRECTORY
from tests.factories import find_with_settings


def find_in_image(image, voxel_size_um=(1, 1, 1), **settings):
    return find_with_settings(Stack(image[None], voxel_size_um, "test"), **settings)


def simulate_image(dye, photon_count=40):
    intensity = gaussian_filter(dye.astype(float), 1)
    return np.random.default_rng(0).poisson(2 + photon_count * intensity).astype(np.uint16)


def draw_cylinder(shape, center_yx, inner_radius, outer_radius):
    """Return a wall along z, drawn without the phantom generator."""
    _, y, x = np.indices(shape)
    radius = np.hypot(y - center_yx[0], x - center_yx[1])
    return np.clip(radius - inner_radius + 0.5, 0, 1) - np.clip(radius - outer_radius + 0.5, 0, 1)


def simulate_hollow_sphere():
    radius = np.linalg.norm(np.indices((80, 80, 80)) - 40, axis=0)
    return simulate_image(abs(radius - 16) < 2)


@pytest.mark.parametrize(
    "parameters",
    [
        PhantomParameters(axis=0, radius_px=8, wall_px=3, centerline_slope=0.15, z_step_px=2),
        PhantomParameters(
            axis=1,
            radius_px=25,
            wall_px=5,
            length_px=120,
            valve_position_radii=0,
            z_step_px=3,
            blur_z_px=2,
            deep_transmission=0.3,
        ),
        PhantomParameters(
            axis=2,
            radius_px=70,
            wall_px=14,
            aspect_ratio=1.5,
            lobe_amplitude=0.04,
            fat_cell_count=3,
            debris_count=20,
            photon_count=10,
        ),
    ],
)
def test_phantom_is_found_with_default_settings(parameters):
    phantom = make_phantom(parameters)
    score = score_phantom(find_in_image(phantom.image, phantom.spacing_px), phantom)
    assert score.coverage == 1
    assert score.mean_error_px.mean() < 0.3


@pytest.mark.parametrize("plane_count", [1, 2, 30])
def test_analytic_cylinder_has_true_size_and_position(plane_count):
    image = simulate_image(draw_cylinder((plane_count, 110, 130), (50.3, 70.6), 30, 37))
    table = measure_sections(find_in_image(image, (0.5, 0.5, 0.5)))
    assert len(table["section"]) == plane_count
    expected_values = {"inner_diameter_um": 30, "outer_diameter_um": 37, "y_um": 25.15, "x_um": 35.3}
    for column, expected in expected_values.items():
        assert table[column] == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize(("seed_zyx", "expected_diameter_um"), [(None, 60), ((10, 56, 112), 28)])
def test_larger_vessel_is_selected_unless_seed_is_in_other(seed_zyx, expected_diameter_um):
    shape = (50, 100, 160)
    image = simulate_image(draw_cylinder(shape, (50, 50), 30, 36) + draw_cylinder(shape, (50, 120), 14, 19))
    table = measure_sections(find_in_image(image, seed_zyx=seed_zyx))
    assert table["inner_diameter_um"] == pytest.approx(expected_diameter_um, abs=0.6)


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.slow
def test_edited_centerline_selects_branch_of_fork(side):
    def compute_branch_offset(z):
        return 0.45 * np.maximum(z - 50, 0)

    z, y, x = np.indices((150, 44, 130))
    is_wall = abs(np.hypot(y - 22, abs(x - 65) - compute_branch_offset(z)) - 14) < 2
    image = np.random.default_rng(0).poisson(np.where(is_wall, 43, 3)).astype(np.uint8)
    centerline_um = tuple((z, 22, 65 + side * compute_branch_offset(z)) for z in (0, 25, 50, 75, 100, 125, 149))
    segment = find_segment(Stack(image[None], (1, 1, 1), "a"), edits=Edits(centerline_um=centerline_um))
    branch_origins_um = segment.origin_um[segment.origin_um[:, 0] > 110]
    assert segment.origin_um[:, 0].min() < 5
    assert len(branch_origins_um) > 25
    expected_x_um = 65 + side * compute_branch_offset(branch_origins_um[:, 0])
    assert branch_origins_um[:, 2] == pytest.approx(expected_x_um, abs=1)


def test_gap_in_wall_is_interpolated_and_marked_inferred():
    dye = draw_cylinder((60, 100, 100), (50, 50), 30, 36)
    dye[20:40, 40:60, 60:] = 0
    segment = find_in_image(simulate_image(dye))
    z, y, x = np.moveaxis(segment.get_surfaces()[0], -1, 0)
    is_in_gap = (abs(z - 30) < 6) & (abs(y - 50) < 6) & (x > 60)
    inner_status = segment.status[:, 0]
    assert abs(np.hypot(y - 50, x - 50) - 30).max() < 1.5
    assert (inner_status[is_in_gap] == PointStatus.INFERRED).all()
    assert (inner_status[x < 60] == PointStatus.MEASURED).all()


def test_padding_of_tiled_scan_counts_as_outside_stack(stack, phantom):
    image = np.maximum(stack.image, 1)
    first_padded_row = phantom.get_seed_voxel()[1] + 14
    image[:, :, first_padded_row:, 60:] = 0
    segment = find_segment(replace(stack, image=image))
    _, y, x = np.moveaxis(segment.get_surfaces().swapaxes(0, 1) / stack.pixel_um, -1, 0)
    is_in_padding = (y > first_padded_row + 1) & (x > 62)
    assert is_in_padding.mean() > 0.05
    assert (segment.status[is_in_padding] == PointStatus.INFERRED).all()
    assert (segment.status[x < 55] == PointStatus.MEASURED).mean() > 0.95


def test_segment_stops_where_vessel_ends():
    dye = draw_cylinder((150, 70, 70), (35, 35), 16, 21)
    dye[:30] = 0
    dye[110:] = 0
    assert find_in_image(simulate_image(dye)).origin_um[[0, -1], 0] == pytest.approx([30, 109], abs=3)


@pytest.mark.parametrize(
    "make_image",
    [
        lambda rng: np.zeros((40, 64, 64), np.uint8),
        lambda rng: np.full((1, 1, 1), 7),
        lambda rng: rng.poisson(20, (64, 128, 128)),
        lambda rng: rng.poisson(0.05, (64, 128, 128)),
        lambda rng: rng.integers(256, size=(1, 200, 200)),
        lambda rng: gaussian_filter(rng.normal(size=(64, 96, 96)), 2),
        lambda rng: simulate_hollow_sphere(),
    ],
    ids=["zeros", "one voxel", "noise", "sparse noise", "one plane of noise", "smooth noise", "hollow sphere"],
)
@pytest.mark.parametrize("has_seed", [False, True])
@pytest.mark.slow
def test_image_without_vessel_raises_no_vessel_error(make_image, has_seed):
    image = make_image(np.random.default_rng(1))
    center_zyx = tuple(size // 2 for size in image.shape)
    with pytest.raises(NoVesselError):
        find_in_image(image, seed_zyx=center_zyx if has_seed else None)


@pytest.mark.parametrize(
    "convert_image",
    [
        lambda image: image.astype(np.uint16) * 16 + 1000,
        lambda image: (image.astype(int) - 128).astype(np.int8),
        lambda image: image.astype(np.float32) * 1e-6,
        lambda image: np.where(np.random.default_rng(0).random(image.shape) < 1e-3, np.nan, image + 500.0),
    ],
    ids=["uint16", "int8", "float32", "float64 with NaN"],
)
def test_dtype_does_not_change_borders(project, convert_image):
    segment = find_in_image(convert_image(project.stack.image[0]), project.stack.voxel_size_um)
    assert np.linalg.norm(segment.get_surfaces() - project.segments[0].get_surfaces(), axis=-1).mean() < 0.025


@pytest.mark.parametrize(("setting_name", "limit_um"), [("max_thickness_um", 1.5), ("min_thickness_um", 3.5)])
def test_thickness_limit_is_enforced(stack, setting_name, limit_um):
    segment = find_with_settings(stack, **{setting_name: limit_um})
    assert measure_sections(segment)["wall_thickness_um"] == pytest.approx(limit_um, abs=0.1)


def test_higher_smoothness_reduces_radius_variation():
    image = simulate_image(draw_cylinder((30, 90, 90), (45, 45), 25, 30), photon_count=3)
    rough_radii_um = abs(find_in_image(image, smoothness=0.1).get_contours()[:, 0])
    smooth_radii_um = abs(find_in_image(image, smoothness=10).get_contours()[:, 0])
    assert smooth_radii_um.std() < 0.8 * rough_radii_um.std()


def test_sections_and_progress_are_reported_in_order(stack):
    fractions = []
    parts = []
    segment = find_segment(stack, progress=lambda fraction, _: fractions.append(fraction), on_sections=parts.append)
    assert fractions == sorted(fractions)
    assert len(parts) > 1
    # The sections beyond the vessel's ends are reported too, and dropped afterwards.
    reported = VesselSegment.concatenate(parts)
    start = np.linalg.norm(reported.origin_um - segment.origin_um[0], axis=1).argmin()
    assert reported.get_surfaces()[:, start : start + len(segment)] == pytest.approx(segment.get_surfaces(), abs=0.5)


def test_bundled_checkpoint_is_under_10_mb():
    assert (RESOURCE_DIRECTORY / "tuned.h5").stat().st_size < 10_000_000


def test_femur_is_found_without_seed(data):
    [overlaps] = compute_dataset_overlaps(data / "femur", uses_seeds=False)
    assert min(overlaps) >= 0.85


@pytest.mark.slow
def test_every_axon_is_found_from_its_seed(data):
    overlaps = np.array(list(compute_dataset_overlaps(data / "myelin", uses_seeds=True)))
    assert len(overlaps) == 60
    assert (overlaps.mean(0) > 0.75).all()
