import numpy as np
import pytest
from scipy.spatial import KDTree

from core.domain.annotations import ContourAnnotation
from core.domain.enums import SectionFlag
from core.editing.annotations import add_annotation
from core.utils.errors import InputError
from tests.tube_contours import make_tube_contour


@pytest.mark.parametrize("seed", range(8))
def test_add_annotation_fits_segment_in_any_plane(tube, seed):
    rng = np.random.default_rng(seed)
    center_zyx = np.array([100, *rng.uniform(18, 22, 2)])
    inner_radius_um = rng.uniform(6, 14)
    tilt_deg = rng.uniform(0, 40) if seed % 2 else 0
    inner_clicks = make_tube_contour(center_zyx, inner_radius_um, tilt_deg)
    outer_clicks = make_tube_contour(center_zyx, inner_radius_um + 3, tilt_deg)
    # Neither the order of the two contours nor their direction matters.
    annotation = ContourAnnotation.from_clicks(outer_clicks[::-1], inner_clicks)
    original = tube(10, 12, section_count=200)

    [fitted], _ = add_annotation([original], [], annotation)
    for surface, annotated_points in zip(fitted.get_surfaces(), annotation.points_um, strict=True):
        distances_um, _ = KDTree(surface.reshape(-1, 3)).query(annotated_points)
        assert distances_um.max() < 0.7
    assert (np.diff(abs(fitted.get_contours()), axis=1) > 1).all()
    assert np.array_equal(fitted.get_surfaces()[:, :20], original.get_surfaces()[:, :20])
    assert np.flatnonzero(fitted.has_flag(SectionFlag.ACCEPTED)).tolist() == [100]


def test_add_annotation_of_other_vessel_leaves_segment_unchanged(tube):
    segment = tube(10, 12)
    center_zyx = np.array([10, 20, 70])
    annotation = ContourAnnotation.from_clicks(make_tube_contour(center_zyx, 5), make_tube_contour(center_zyx, 8))
    segments, _ = add_annotation([segment], [], annotation)
    assert segments == (segment,)


@pytest.mark.parametrize("clicks", [np.zeros((4, 3)), np.outer(range(4), [0, 1, 1])], ids=["coincident", "collinear"])
def test_from_clicks_rejects_contour_without_area(clicks):
    with pytest.raises(InputError):
        ContourAnnotation.from_clicks(clicks, make_tube_contour(np.zeros(3), 9))
