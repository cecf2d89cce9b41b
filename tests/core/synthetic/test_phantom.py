from dataclasses import replace

import numpy as np
import pytest

from core.geometry import contours
from core.synthetic.parameters import PhantomParameters, sample_phantom_parameters
from core.synthetic.phantom import make_phantom


@pytest.mark.parametrize("seed", range(12))
def test_make_phantom_is_determined_by_seed(seed):
    parameters = replace(sample_phantom_parameters(seed, (8, 30)), length_px=12)
    image = make_phantom(parameters).image
    assert np.array_equal(image, make_phantom(parameters).image)
    assert not np.array_equal(image, make_phantom(replace(parameters, seed=seed + 1)).image)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_make_phantom_renders_dye_between_true_borders(axis):
    parameters = PhantomParameters(
        axis=axis,
        z_step_px=2.5,
        length_px=20,
        photon_count=1e4,
        aspect_ratio=1.4,
        lobe_amplitude=0.05,
        thickness_log_std=0.3,
        centerline_slope=0.1,
    )
    phantom = make_phantom(parameters)
    section_index = 4
    inner_border, outer_border = phantom.tube.get_borders()[section_index]
    plane = phantom.image.take(section_index, axis).astype(float)
    row_step_px = parameters.z_step_px if axis else 1
    rows, columns = np.indices(plane.shape)
    points = (columns + 1j * row_step_px * rows).ravel()
    intensities = plane.ravel()

    is_inside_outer = np.array([contours.contains_point(outer_border, point) for point in points])
    is_lumen = np.array([contours.contains_point(inner_border, point) for point in points])
    is_wall = is_inside_outer & ~is_lumen
    inner_distance_px = contours.compute_distance_to_contour(points, inner_border)
    outer_distance_px = contours.compute_distance_to_contour(points, outer_border)
    is_off_border = np.minimum(inner_distance_px, outer_distance_px) > 0.6
    threshold = (np.median(intensities) + np.median(intensities[is_wall & is_off_border])) / 2
    is_bright = intensities > threshold

    assert (is_bright == is_wall)[is_off_border].mean() > 0.998
    assert phantom.interior_labels[phantom.get_seed_voxel()]
