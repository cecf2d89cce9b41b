from dataclasses import replace

import numpy as np
import pytest

from core.domain.labels import LUMEN, WALL
from core.geometry import contours
from core.synthetic.parameters import DyePattern, PhantomParameters, WallLayers
from core.synthetic.phantom import make_phantom

SHARP_TUBE = PhantomParameters(radius_px=24, wall_px=8, length_px=6, blur_px=0.4, blur_z_px=0.4, photon_count=1e4)
HALF_WALL_GRAY_LEVEL = 90


@pytest.mark.parametrize(
    "changes",
    [{"collapse_ratio": 8}, {"fold_depth": 0.4}, {"dilation_ratio": 0.4}, {"jitter_px": 3}],
    ids=["collapsed", "folded", "constricted", "jittered"],
)
def test_make_phantom_renders_deformed_wall_between_true_borders(changes):
    phantom = make_phantom(replace(SHARP_TUBE, is_regular=True, **changes))
    is_wall = phantom.render_labels() == WALL
    is_bright = phantom.image > (int(phantom.image.min()) + int(phantom.image.max())) / 2
    assert (is_bright & is_wall).sum() / (is_bright | is_wall).sum() > 0.95


def test_collapsed_lumen_has_uniform_wall():
    inner_border, outer_border = make_phantom(replace(SHARP_TUBE, collapse_ratio=8)).tube.get_borders()[0]
    assert abs(inner_border - inner_border.mean()).max() > 2 * SHARP_TUBE.radius_px
    assert contours.compute_distance_to_contour(outer_border, inner_border) == pytest.approx(8, rel=0.1)


def test_folds_leave_outer_border_unchanged():
    smooth_radii = make_phantom(SHARP_TUBE).tube.radii
    folded_radii = make_phantom(replace(SHARP_TUBE, fold_depth=0.4)).tube.radii
    assert np.array_equal(folded_radii[1], smooth_radii[1])
    assert 0.6 <= (folded_radii[0] / smooth_radii[0]).min() < 0.85


def test_wall_layers_are_ordered_from_lumen_outwards():
    layers = WallLayers(inner_level=1, middle_level=0.2, outer_level=0.6, inner_fraction=0.33, outer_fraction=0.33)
    phantom = make_phantom(replace(SHARP_TUBE, wall_px=18, wall_layers=layers, is_regular=True))
    center = phantom.tube.centers[0]
    columns = np.rint(center.real + np.array([0, 27, 33, 39])).astype(int)
    lumen, *wall = phantom.image[0, round(center.imag), columns].astype(float)
    assert (np.array(wall) - lumen) / (wall[0] - lumen) == pytest.approx([1, 0.2, 0.6], abs=0.06)


def test_junction_stain_covers_minor_part_of_wall():
    tube = make_phantom(replace(SHARP_TUBE, length_px=60, dye_pattern=DyePattern.JUNCTIONS)).tube
    assert 0.03 < (tube.dye > 0.7).mean() < 0.5


def test_casts_are_labeled_as_lumen():
    phantom = make_phantom(replace(SHARP_TUBE, core_level=1, cast_level=1))
    assert (phantom.image[phantom.render_labels() == LUMEN] > HALF_WALL_GRAY_LEVEL).mean() > 0.15


def test_shadow_dims_floor_of_filled_vessel():
    parameters = replace(SHARP_TUBE, axis=2, wall_px=0, wall_level=0, shadow_transmission=0.2)
    phantom = make_phantom(parameters)
    z, y, x = phantom.get_seed_voxel()
    assert phantom.image[z + 18, y, x] < phantom.image[z - 18, y, x] / 2


def test_slab_holds_sides_of_vessel_only():
    phantom = make_phantom(replace(SHARP_TUBE, axis=2, z_step_px=3, slab_px=9))
    assert len(phantom.image) == 3
    assert (phantom.render_labels() == LUMEN).any((1, 2)).all()
