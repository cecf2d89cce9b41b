"""The five published metrics of a segment against a label volume (Essa, Jones and Xie 2019, eq. 13 to 17)."""

from typing import Any

import numpy as np

from core.domain.ground_truth import GroundTruthContours, extract_border_masks
from core.domain.labels import LUMEN
from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.geometry import contours
from core.geometry.slicing import slice_surface
from core.meshing.voxelization import voxelize_segments
from core.utils.arrays import Bools, Floats, Points
from core.utils.progress import Progress, ignore_progress

BORDER_NAMES = ("inner", "outer")
"""The names along the border axis of `score_sections`."""
METRIC_TITLES = {
    "amd_px": "AMD (px)",
    "hausdorff_px": "Hausdorff (px)",
    "area_overlap_percent": "Overlap (%)",
    "sensitivity_percent": "Sensitivity (%)",
    "specificity_percent": "Specificity (%)",
}
"""The display title of each metric. AMD is the absolute mean difference."""
SCORE_COLUMNS = (*METRIC_TITLES, "area_um2", "true_area_um2")
"""The names along the last axis of `score_sections`."""
_DISTANCE_COLUMNS = slice(0, 2)
_REGION_COLUMNS = slice(2, 5)
_AREA_COLUMNS = slice(5, 7)


def score_sections(
    segment: VesselSegment | None, stack: Stack, ground_truth: GroundTruthContours, progress: Progress = ignore_progress
) -> Floats:
    """Compare `segment` in `stack` with `ground_truth`. Return (labeled section, border, `SCORE_COLUMNS`).

    A section that the segment does not intersect has NaN distances and an overlap of 0, as does every section if
    `segment` is None. Open borders have only distances. A single border is scored as the inner border.
    """
    axis = ground_truth.axis
    row_axis, column_axis = np.delete(range(3), axis)
    spacing_um = np.array(stack.get_spacing_um())
    pixel_area_um2 = spacing_um[[row_axis, column_axis]].prod()
    labels = voxelize_segments([segment] if segment else [], stack.shape_zyx, stack.get_spacing_um(), progress)
    surfaces_px = segment.get_surfaces() / stack.pixel_um if segment else None
    border_count = segment.border_count if segment else len(BORDER_NAMES)
    is_closed = segment.is_closed if segment else True

    scores = np.full((len(ground_truth.plane_indices), len(BORDER_NAMES), len(SCORE_COLUMNS)), np.nan)
    for section_index, plane_index in enumerate(ground_truth.plane_indices):
        progress(1, "Comparing")
        plane = labels.take(plane_index, axis)
        predicted_masks = (plane == LUMEN, plane > 0)
        true_masks = extract_border_masks(ground_truth.labels.take(plane_index, axis))
        position_px = plane_index * spacing_um[axis] / stack.pixel_um

        for border_index in range(border_count):
            border_scores = scores[section_index, border_index]
            if is_closed:
                predicted_mask = predicted_masks[border_index]
                true_mask = true_masks[border_index]
                border_scores[_REGION_COLUMNS] = compute_region_metrics(predicted_mask, true_mask)
                border_scores[_AREA_COLUMNS] = np.array([predicted_mask.sum(), true_mask.sum()]) * pixel_area_um2
            if surfaces_px is None:
                continue
            edges_zyx = slice_surface(surfaces_px[border_index], axis, position_px, is_closed=is_closed)
            if edges_zyx.size:
                edges = edges_zyx[..., column_axis] + 1j * edges_zyx[..., row_axis]
                true_contour = ground_truth.borders[section_index, border_index]
                border_scores[_DISTANCE_COLUMNS] = compute_distance_metrics(edges, true_contour, is_symmetric=is_closed)
    return scores


def compute_distance_metrics(edges: Points, true_contour: Points, *, is_symmetric: bool = True) -> tuple[float, float]:
    """Return the absolute mean difference and the Hausdorff distance from (edge, 2) `edges` to `true_contour`.

    If `is_symmetric`, both also include the distances from `true_contour` to `edges`.
    """
    distances = contours.compute_distance_to_contour(edges.ravel(), true_contour).reshape(-1, 2)
    edge_lengths = abs(edges[:, 1] - edges[:, 0]) + 1e-12
    means = [np.average(distances.mean(1), weights=edge_lengths)]
    maxima = [distances.max()]
    if is_symmetric:
        reverse_distances = contours.compute_distance_to_edges(true_contour, edges[:, 0], edges[:, 1])
        means.append(reverse_distances.mean())
        maxima.append(reverse_distances.max())
    return float(np.mean(means)), float(np.max(maxima))


def compute_region_metrics(predicted_mask: Bools, true_mask: Bools) -> Floats:
    """Return the area overlap (intersection over union), the sensitivity and the specificity, in percent."""
    true_positive_count = np.count_nonzero(predicted_mask & true_mask)
    true_negative_count = np.count_nonzero(~predicted_mask & ~true_mask)
    numerators = np.array([true_positive_count, true_positive_count, true_negative_count])
    denominators = [np.count_nonzero(mask) for mask in (predicted_mask | true_mask, true_mask, ~true_mask)]
    return 100 * numerators / np.maximum(denominators, 1)


def compute_mean_and_sd(values: Floats) -> tuple[float | None, float | None]:
    """Return the mean and the sample standard deviation of the finite `values`. Each is None if there are too few."""
    finite_values = values[np.isfinite(values)]
    mean = float(finite_values.mean()) if finite_values.size else None
    sd = float(finite_values.std(ddof=1)) if finite_values.size > 1 else None
    return mean, sd


def summarize_scores(scores: Floats, pixel_um: float) -> dict[str, Any]:
    """Reduce the `scores` of `score_sections` to section counts and the metrics of each of `BORDER_NAMES`.

    Each metric is a mean over the labeled sections, with its standard deviation as `*_sd`. Distances are also given
    as `*_um`, converted with `pixel_um`.
    """
    summary: dict[str, Any] = {
        "labelled_sections": len(scores),
        "missed_sections": int(np.isnan(scores[:, 0, 0]).sum()),
    }
    for border_name, border_scores in zip(BORDER_NAMES, scores.swapaxes(0, 1), strict=True):
        columns = dict(zip(METRIC_TITLES, border_scores.T, strict=False))
        columns |= {
            name.replace("_px", "_um"): columns[name] * pixel_um for name in METRIC_TITLES if name.endswith("_px")
        }
        statistics = {}
        for name, values in sorted(columns.items()):
            mean, sd = compute_mean_and_sd(values)
            statistics[name] = mean
            statistics[f"{name}_sd"] = sd
        summary[border_name] = statistics
    return summary


def format_score(mean: float | None, sd: float | None) -> str:
    """Return "mean (sd)" with two decimals, only the mean if `sd` is None, or "none" if `mean` is None."""
    if mean is None:
        return "none"
    if sd is None:
        return f"{mean:.2f}"
    return f"{mean:.2f} ({sd:.2f})"
