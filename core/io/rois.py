"""Reading and writing Fiji ROI sets. ROI coordinates start at the first pixel's corner, and slice numbers at 1."""

import re
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import roifile
from contourpy import contour_generator
from matplotlib.path import Path as PolygonPath
from roifile import ROI_TYPE, ImagejRoi

from core.domain.labels import LUMEN, WALL
from core.io.roi_outlines import compute_roi_polygons, is_area_roi
from core.utils.arrays import Bools, Floats, Pixels
from core.utils.errors import InputError

_MAX_UNCOMPRESSED_BYTES = 2**30

type _NamedPolygon = tuple[str, Floats]
"""The name of a ROI, and one of its polygons as (vertex, 2) x and y in pixels."""


def read_rois(path: Path, shape_zyx: tuple[int, int, int]) -> Pixels:
    """Rasterize the area ROIs in `path` into a uint8 label volume of `shape_zyx`.

    If the name of every ROI on a slice starts with "inner" or "outer", the names identify the borders. Otherwise their
    nesting does.
    """
    rois = [roi for roi in _load_rois(path) if is_area_roi(roi)]
    if not rois:
        raise InputError(f"{path.name} holds no outline of an area, only lines, points or text.")
    polygons_by_slice: dict[int, list[_NamedPolygon]] = defaultdict(list)
    for roi, slice_index in zip(rois, _get_slice_indices(rois, path, shape_zyx[0]), strict=True):
        try:
            polygons_by_slice[slice_index] += [(roi.name, vertices) for vertices in compute_roi_polygons(roi)]
        except ValueError as error:
            raise InputError(f"The ROI {roi.name!r} in {path.name} is damaged ({error}).") from error
    labels = np.zeros(shape_zyx, np.uint8)
    for slice_index, polygons in polygons_by_slice.items():
        labels[slice_index] = _rasterize_slice(polygons, shape_zyx[1:])
    return labels


def write_rois(path: Path, labels: Pixels, properties: dict[str, str]) -> None:
    """Write the inner and outer borders in each plane of the (z, y, x) `labels`. Every ROI carries `properties`."""
    properties_text = "".join(f"{key}: {value}\n" for key, value in properties.items())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"VesselWall"
        for slice_index, plane in enumerate(labels):
            mask_by_border = {"inner": plane == LUMEN}
            if (plane == WALL).any():
                mask_by_border["outer"] = plane > 0
            for border, mask in mask_by_border.items():
                for number, vertices in enumerate(_trace_polygons(mask), 1):
                    name = f"{border}-{slice_index + 1:04}-{number}"
                    roi = ImagejRoi.frompoints(vertices, name=name, position=slice_index)
                    roi.roitype = ROI_TYPE.POLYGON
                    roi.props = properties_text
                    archive.writestr(f"{roi.name}.roi", roi.tobytes())


def _trace_polygons(mask: Bools) -> list[Floats]:
    """Return the boundaries of the (y, x) `mask`, each as (vertex, 2) x and y in ROI coordinates."""
    rows = np.flatnonzero(mask.any(1))
    columns = np.flatnonzero(mask.any(0))
    if not rows.size:
        return []
    cropped_mask = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    padded_mask = np.pad(cropped_mask, 1).astype(np.float32)
    offset_xy = np.array([columns[0], rows[0]])
    polygons = []
    for closed_line in contour_generator(z=padded_mask).lines(0.5):
        # Subtract 1 for the padding, and add 0.5 to count from the pixel's corner.
        vertices = np.asarray(closed_line)[:-1] + offset_xy - 0.5
        # Vertices in the middle of a straight edge are redundant.
        is_corner = (np.roll(vertices, 1, 0) + np.roll(vertices, -1, 0) != 2 * vertices).any(1)
        polygons.append(vertices[is_corner])
    return polygons


def _load_rois(path: Path) -> list[ImagejRoi]:
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MAX_UNCOMPRESSED_BYTES:
                    raise ValueError("it unpacks to over 1 GiB")
        rois = roifile.roiread(path)
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}.") from error
    except Exception as error:  # A damaged file can raise any exception type in the reader.
        raise InputError(f"{path.name} is damaged, or is not a set of Fiji ROIs ({error}).") from error
    return rois if isinstance(rois, list) else [rois]


def _get_slice_indices(rois: list[ImagejRoi], path: Path, slice_count: int) -> list[int]:
    """Return the index of the slice that each of `rois` is on.

    If ImageJ opened the slices as time frames, every ROI has a z position of at most 1, and its frame is the slice.
    """
    if slice_count == 1:
        return [0] * len(rois)
    has_slices_as_frames = all(roi.z_position <= 1 for roi in rois)
    frame_numbers = sorted({roi.t_position for roi in rois} - {0})
    if len(frame_numbers) > 1 and not has_slices_as_frames:
        raise InputError(
            f"{path.name} has outlines in the time frames {', '.join(map(str, frame_numbers))}, but labels describe "
            "one stack. Save the ROIs of its frame alone."
        )
    slice_indices = []
    for roi in rois:
        frame_number = roi.t_position if has_slices_as_frames else 0
        slice_number = max(roi.z_position, frame_number) or roi.position or _parse_slice_number(roi.name)
        slice_indices.append(_convert_slice_number(slice_number, roi, path, slice_count))
    return slice_indices


def _convert_slice_number(slice_number: int | None, roi: ImagejRoi, path: Path, slice_count: int) -> int:
    """Return the index of the slice `slice_number` of `roi`. Raise `InputError` if there is no such slice."""
    if not slice_number:
        raise InputError(f"The ROI {roi.name!r} in {path.name} does not say which slice it is on.")
    if not 1 <= slice_number <= slice_count:
        raise InputError(
            f"The ROI {roi.name!r} in {path.name} is on slice {slice_number}, but the stack has {slice_count}."
        )
    return slice_number - 1


def _parse_slice_number(roi_name: str) -> int | None:
    """Return the slice number at the start of a name that Fiji's ROI Manager generated, such as 0003-0020-0025."""
    match = re.fullmatch(r"(\d+)-\d+-\d+(-\d+)?", roi_name)
    return int(match[1]) if match else None


def _rasterize_slice(polygons: list[_NamedPolygon], shape_yx: tuple[int, ...]) -> Pixels:
    named_masks = [(name.lower(), _rasterize_polygon(vertices, shape_yx)) for name, vertices in polygons]
    labels = np.zeros(shape_yx, np.uint8)
    if not all(name.startswith(("inner", "outer")) for name, _ in named_masks):
        masks = [mask for _, mask in named_masks]
        for depth, mask in _sort_by_nesting_depth(masks):
            labels[mask] = LUMEN if depth else WALL
        return labels
    for prefix, label in (("outer", WALL), ("inner", LUMEN)):
        border_mask = np.zeros(shape_yx, bool)
        for depth, mask in _sort_by_nesting_depth([mask for name, mask in named_masks if name.startswith(prefix)]):
            # By the even-odd rule, a polygon inside another of the same border is a hole.
            border_mask[mask] = depth % 2 == 0
        labels[border_mask] = label
    return labels


def _sort_by_nesting_depth(masks: list[Bools]) -> list[tuple[int, Bools]]:
    """Return each of `masks` with the number of larger masks that cover most of it, the outermost first.

    The outlines of two adjacent vessels may overlap without being nested.
    """
    pixel_indices = [np.flatnonzero(mask) for mask in masks]
    depths = []
    for indices in pixel_indices:
        larger_masks = [mask for mask, other in zip(masks, pixel_indices, strict=True) if other.size > indices.size]
        enclosing_masks = [mask for mask in larger_masks if 2 * np.count_nonzero(mask.take(indices)) > indices.size]
        depths.append(len(enclosing_masks))
    return sorted(zip(depths, masks, strict=True), key=lambda pair: pair[0])


def _rasterize_polygon(vertices: Floats, shape_yx: tuple[int, ...]) -> Bools:
    """Return the mask of the pixels whose centers lie inside the polygon with (vertex, 2) `vertices`."""
    mask = np.zeros(shape_yx, bool)
    if len(vertices) < 3:
        return mask
    shape_xy = shape_yx[::-1]
    left, top = vertices.min(0).astype(int).clip(0, shape_xy)
    right, bottom = (vertices.max(0) + 1).astype(int).clip(0, shape_xy)
    y, x = np.mgrid[top:bottom, left:right]
    pixel_centers = np.column_stack([x.ravel(), y.ravel()]) + 0.5
    mask[y, x] = PolygonPath(vertices).contains_points(pixel_centers).reshape(y.shape)
    return mask
