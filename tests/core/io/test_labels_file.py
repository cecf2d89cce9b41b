from dataclasses import replace

import numpy as np
import pytest
import roifile
import tifffile
from roifile import ImagejRoi
from scipy import ndimage

from core.domain.stack import Stack, StackSource
from core.export.exporter import export_project
from core.io.labels_file import read_ground_truth
from core.io.rois import read_rois
from core.utils.errors import InputError, OutputError

STACK = Stack(np.zeros((1, 4, 40, 50)), (1, 1, 1), "a.tif")
RADIUS_PX = np.hypot(*np.mgrid[-20:20, -25:25]) + np.zeros((4, 1, 1))
LABELS = np.select([RADIUS_PX < 9.5, RADIUS_PX < 14.5], [1, 2]).astype(np.uint8)


def create_circle_roi(radius_px, **roi_options):
    """Return a circle that is concentric with the vessel in `LABELS`."""
    points = 25.5 + 20.5j + radius_px * np.exp(1j * np.linspace(0, 2 * np.pi, 720, endpoint=False))
    return ImagejRoi.frompoints(np.column_stack([points.real, points.imag]), **roi_options)


@pytest.mark.parametrize("roi_options", [{"position": 2}, {"z": 2, "c": 1}, {"name": "0003-0020-0025"}])
def test_read_ground_truth_assigns_rois_to_their_slice(tmp_path, roi_options):
    rois = [create_circle_roi(14.5, **roi_options), create_circle_roi(9.5, **roi_options)]
    roifile.roiwrite(tmp_path / "a.zip", rois, name=["a", "b"])
    ground_truth = read_ground_truth(tmp_path / "a.zip", STACK)
    assert ground_truth.plane_indices.tolist() == [2]
    assert np.array_equal(ground_truth.labels[2], LABELS[2])


def test_read_ground_truth_rejects_roi_without_slice(tmp_path):
    roifile.roiwrite(tmp_path / "a.zip", [create_circle_roi(9, name="custom")])
    with pytest.raises(InputError, match=r"'custom'.*which slice"):
        read_ground_truth(tmp_path / "a.zip", STACK)


def test_read_rois_rasterizes_only_area_rois(data):
    path = data / "rois" / "ijzip.zip"
    labels = read_rois(path, (1, 800, 800))
    bounding_areas = {roi.name: (roi.right - roi.left) * (roi.bottom - roi.top) for roi in roifile.roiread(path)}
    expected_area = bounding_areas["rect"] + np.pi / 4 * bounding_areas["oval"]
    assert np.count_nonzero(labels) == pytest.approx(expected_area, rel=0.01)

    _, component_count = ndimage.label(read_rois(data / "rois" / "measure_shapes_rois.zip", (1, 300, 300)))
    assert component_count == 3


def test_exported_rois_match_exported_labels(tmp_path, project):
    # The second export overwrites the first.
    for _ in range(2):
        export_project(project, {"rois": tmp_path / "a.zip", "labels": tmp_path / "a.tif"})
    assert np.array_equal(read_rois(tmp_path / "a.zip", project.stack.shape_zyx), tifffile.imread(tmp_path / "a.tif"))


def test_export_does_not_overwrite_user_rois(tmp_path, project):
    roifile.roiwrite(tmp_path / "a.zip", [create_circle_roi(9)])
    with pytest.raises(OutputError, match="earlier export"):
        export_project(project, {"rois": tmp_path / "a.zip"})


@pytest.mark.parametrize(("lumen_value", "wall_value"), [(1, 2), (0, 255), (0, 1), (255, 128), (100, 200)])
def test_read_ground_truth_accepts_any_label_values_and_ignores_isolated_pixel(tmp_path, lumen_value, wall_value):
    mask = np.array([0, lumen_value, wall_value], np.uint8)[LABELS]
    mask[:, 1, 1] = wall_value
    tifffile.imwrite(tmp_path / "a.tif", mask, photometric="minisblack")
    ground_truth = read_ground_truth(tmp_path / "a.tif", STACK)
    expected_radii_px = np.sqrt([(LABELS[0] == 1).sum() / np.pi, (LABELS[0] > 0).sum() / np.pi])
    assert abs(ground_truth.borders - (25 + 20j)).mean((0, 2)) == pytest.approx(expected_radii_px, abs=0.05)


def test_read_ground_truth_rejects_solid_mask(tmp_path):
    mask = np.where(LABELS > 0, 255, 0).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", mask, photometric="minisblack")
    with pytest.raises(InputError, match="solid"):
        read_ground_truth(tmp_path / "a.tif", STACK)


def test_read_ground_truth_reads_frames_as_z_if_its_stack_does(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", LABELS, imagej=True, metadata={"axes": "TYX", "finterval": 2})
    stack = replace(STACK, source=StackSource(tmp_path / "movie.tif", axes="ZYX"))
    assert read_ground_truth(tmp_path / "a.tif", stack).plane_indices.tolist() == [0, 1, 2, 3]
