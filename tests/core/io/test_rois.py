import numpy as np
import pytest
import roifile
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from core.domain.labels import LUMEN, WALL
from core.io.rois import read_rois
from core.utils.errors import InputError


@pytest.fixture
def rasterize_rois(tmp_path):
    def rasterize(*rois, slice_count=1):
        roifile.roiwrite(tmp_path / "a.zip", rois, name=[str(index) for index in range(len(rois))], mode="w")
        return read_rois(tmp_path / "a.zip", (slice_count, 200, 200))

    return rasterize


def create_polygon_roi(radius_px, vertex_count=360, center=100 + 100j, **roi_options):
    points = center + radius_px * np.exp(2j * np.pi * np.arange(vertex_count) / vertex_count)
    return ImagejRoi.frompoints(np.column_stack([points.real, points.imag]), **roi_options)


def create_box_roi(roi_type=ROI_TYPE.RECT, **fields):
    return ImagejRoi(roitype=roi_type, left=20, top=50, right=180, bottom=150, **fields)


def create_composite_roi(*segments):
    path_values = np.concatenate(segments, dtype=np.float32)
    return create_box_roi(name="shape", shape_roi_size=len(path_values), multi_coordinates=path_values)


def test_read_rois_follows_spline_fit(rasterize_rois):
    roi = create_polygon_roi(80, vertex_count=6)
    roi.options |= ROI_OPTIONS.SPLINE_FIT
    assert np.count_nonzero(rasterize_rois(roi)) == pytest.approx(np.pi * 80**2, rel=0.01)


def test_read_rois_fits_spline_through_repeated_vertex(rasterize_rois):
    roi = ImagejRoi.frompoints([[50, 50], [150, 50], [150, 150], [50, 150], [50, 50]])
    roi.options |= ROI_OPTIONS.SPLINE_FIT
    assert 1.1 < np.count_nonzero(rasterize_rois(roi)) / 100**2 < np.pi / 2


@pytest.mark.parametrize(
    ("roi", "expected_area"),
    [
        (create_box_roi(ROI_TYPE.OVAL), np.pi * 80 * 50),
        (create_box_roi(rounded_rect_arc_size=80), 160 * 100 - (4 - np.pi) * 40**2),
        # The area under a parabola is 2/3 of its bounding box, and under this cubic curve 3/5 of its control polygon.
        (create_composite_roi([0, 20, 20], [2, 100, 220, 180, 20], [4]), 160 * 100 * 2 / 3),
        (create_composite_roi([0, 20, 20], [3, 20, 180, 180, 180, 180, 20], [4]), 160 * 160 * 3 / 5),
    ],
)
def test_read_rois_follows_curves(rasterize_rois, roi, expected_area):
    assert np.count_nonzero(rasterize_rois(roi)) == pytest.approx(expected_area, rel=0.003)


def test_read_rois_takes_hole_of_composite_roi_as_lumen(rasterize_rois):
    outer_segments = ([0, 10, 10], [1, 90, 10], [1, 90, 90], [1, 10, 90], [4])
    labels = rasterize_rois(create_composite_roi(*outer_segments, [0, 20, 20], [2, 50, 110, 80, 20], [4]))
    assert np.count_nonzero(labels) == 80 * 80
    assert np.count_nonzero(labels == LUMEN) == pytest.approx(60 * 45 * 2 / 3, rel=0.01)


@pytest.mark.parametrize("segments", [([1, 5, 5],), ([0, 5, 5], [3, 9, 9]), ([0, 5, 5], [7, 9, 9])])
def test_read_rois_rejects_damaged_path(rasterize_rois, segments):
    with pytest.raises(InputError, match=r"'shape'.*damaged"):
        rasterize_rois(create_composite_roi(*segments))


@pytest.mark.parametrize("subtype", [ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE])
def test_read_rois_ignores_overlays(rasterize_rois, subtype):
    outlines = [create_polygon_roi(60), create_polygon_roi(40)]
    overlay = create_box_roi(subtype=subtype, text="valve", text_name="Serif", text_size=12)
    assert np.array_equal(rasterize_rois(*outlines, overlay), rasterize_rois(*outlines))


@pytest.mark.parametrize(
    ("z_and_t_indices", "expected_slice_indices"),
    [([(0, 0), (0, 2), (0, 4)], [0, 2, 4]), ([(0, 3)], [3]), ([(0, 3), (2, 3)], [0, 2])],
)
def test_read_rois_takes_frame_as_slice_only_without_z(rasterize_rois, z_and_t_indices, expected_slice_indices):
    labels = rasterize_rois(*(create_polygon_roi(9, c=0, z=z, t=t) for z, t in z_and_t_indices), slice_count=5)
    assert np.flatnonzero(labels.any((1, 2))).tolist() == expected_slice_indices


def test_read_rois_rejects_slices_of_several_frames(rasterize_rois):
    with pytest.raises(InputError, match="frames 1, 3"):
        rasterize_rois(create_polygon_roi(9, z=1, t=0), create_polygon_roi(9, z=1, t=2), slice_count=5)


@pytest.mark.parametrize("names", [("inner", "outer"), ("a", "b")])
def test_read_rois_takes_overlap_of_two_walls_as_wall(rasterize_rois, names):
    rois = [
        create_polygon_roi(radius_px, center=center, name=name)
        for center in (65 + 100j, 135 + 100j)
        for radius_px, name in zip((25, 40), names, strict=True)
    ]
    assert rasterize_rois(*rois)[0, 100, [65, 100, 135]].tolist() == [LUMEN, WALL, LUMEN]
