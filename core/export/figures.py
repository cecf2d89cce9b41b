"""The figures of the report and of the contact sheet."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from core.domain.enums import PointStatus
from core.domain.project import Project
from core.domain.segment import VesselSegment
from core.imaging.reslicing import CrossSectionReslice, LongitudinalReslice, Reslice
from core.measurement.sections import find_runs, get_included_mask, measure_sections
from core.measurement.shape import measure_shape
from core.measurement.sinuses import find_sinuses
from core.measurement.wall_map import ANGLE_STEP_DEG, WallMap, sample_even_sections
from core.utils.arrays import Pixels, Triple

INNER_ON_WHITE = "#c09000"
OUTER_ON_WHITE = "#d02820"
_BORDER_COLORS_ON_IMAGE = ("#ffdd00", "#f0322d")
_CONFIDENCE_COLOR = "#3070d0"
_SINUS_COLOR = "#3070d0"
_EXCLUDED_COLOR = "#606060"
_FIGURE_WIDTH_IN = 7
_LABEL_SIZE_PT = 7
_TICK_LABEL_SIZE_PT = 6
_WHITE_QUANTILE = 0.998
"""The quantile of an image's intensities that is displayed as white."""
_MAX_MAP_COUNT = 7
"""More wall maps do not fit on a page."""
_DISTANCE_LABEL = "Distance (µm)"


def create_figure(height_in: float) -> Figure:
    """Return an empty figure with the width that all figures of a PDF file share."""
    return Figure((_FIGURE_WIDTH_IN, height_in), layout="constrained")


def label_axes(axes: Axes, x_label: str = "", y_label: str = "", title: str = "") -> None:
    """Set the labels as plain text, so that a dollar sign in a user's name does not start a formula."""
    axes.set_xlabel(x_label, fontsize=_LABEL_SIZE_PT, parse_math=False)
    axes.set_ylabel(y_label, fontsize=_LABEL_SIZE_PT, parse_math=False)
    axes.set_title(title, fontsize=_LABEL_SIZE_PT, parse_math=False)
    axes.tick_params(labelsize=_TICK_LABEL_SIZE_PT, length=2)


def plot_borders(project: Project, segment: VesselSegment, height_in: float = 1.7) -> Figure:
    """Plot the borders of `segment` on the channels of its run.

    The three plots are a longitudinal reslice, the middle section and the section with the lowest confidence.
    """
    [image] = project.runs[segment.run_id].channels.merged.sum_images(project.stack)
    middle_section = len(segment) // 2
    min_confidence_section = int(measure_sections(segment)["confidence"].argmin())
    reslices = {
        "Straightened (µm)": LongitudinalReslice(segment, middle_section, 0),
        f"Section {middle_section + 1}": CrossSectionReslice(segment, middle_section),
        f"Least certain: section {min_confidence_section + 1}": CrossSectionReslice(segment, min_confidence_section),
    }
    figure = create_figure(height_in)
    all_axes = figure.subplots(1, 3, width_ratios=(2.6, 1, 1))
    for axes, (title, reslice) in zip(all_axes, reslices.items(), strict=True):
        _draw_reslice_image(axes, reslice, image, project.stack.get_spacing_um())
        _draw_reslice_borders(axes, reslice)
        label_axes(axes, title=title)
    return figure


def _draw_reslice_image(axes: Axes, reslice: Reslice, image: Pixels, spacing_um: Triple) -> None:
    plane = reslice.sample_image(image, spacing_um)
    top_left, bottom_right = reslice.corners
    axes.imshow(
        plane,
        "gray",
        vmax=float(max(np.quantile(plane, _WHITE_QUANTILE), plane.min())),
        extent=(top_left.real, bottom_right.real, bottom_right.imag, top_left.imag),
        aspect="auto" if isinstance(reslice, LongitudinalReslice) else "equal",
    )


def _draw_reslice_borders(axes: Axes, reslice: Reslice) -> None:
    """Draw measured points as a solid line and inferred points as a dotted one, without changing the axis limits."""
    for points, status, color in zip(*reslice.get_borders(), _BORDER_COLORS_ON_IMAGE, strict=False):
        is_inferred = PointStatus.get_inferred_mask(status)
        # The dotted line includes the next point, so that it joins the solid line.
        is_dotted = is_inferred | np.roll(is_inferred, 1)
        for is_drawn, line_style in ((~is_inferred, "-"), (is_dotted, ":")):
            x = np.where(is_drawn, points.real, np.nan)
            axes.plot(x, points.imag, line_style, color=color, linewidth=0.7, scalex=False, scaley=False)


def plot_profile(segment: VesselSegment) -> Figure:
    """Plot the diameters, the wall thickness and the confidence of `segment` against distance."""
    table = measure_sections(segment)
    figure = create_figure(3.1)
    diameter_axes, thickness_axes, confidence_axes = figure.subplots(3, sharex=True, height_ratios=(2, 1, 1))
    # A line through a single point is invisible.
    line_style = "-" if len(segment) > 1 else "o"
    if segment.is_closed:
        diameter_curves = [
            ("outer_diameter_um", OUTER_ON_WHITE, "outer"),
            ("inner_diameter_um", INNER_ON_WHITE, "inner"),
        ]
    else:
        table = table | measure_shape(segment)
        diameter_curves = [("fitted_inner_diameter_um", INNER_ON_WHITE, "inner, fitted")]
    for axes, column, color, legend_label in (
        *((diameter_axes, *curve) for curve in diameter_curves),
        (thickness_axes, "wall_thickness_um", "black", None),
        (confidence_axes, "confidence", _CONFIDENCE_COLOR, None),
    ):
        axes.plot(table["distance_um"], table[column], line_style, color=color, linewidth=0.9, label=legend_label)
    for axes in (diameter_axes, thickness_axes, confidence_axes):
        _draw_intervals(axes, segment)
        axes.margins(x=0)
    label_axes(diameter_axes, y_label="Diameter (µm)")
    label_axes(thickness_axes, y_label="Wall (µm)")
    label_axes(confidence_axes, _DISTANCE_LABEL, "Confidence")
    diameter_axes.legend(fontsize=_TICK_LABEL_SIZE_PT, frameon=False)
    confidence_axes.set_ylim(0, 1.05)
    return figure


def _draw_intervals(axes: Axes, segment: VesselSegment) -> None:
    """Shade the sinuses of `segment`, and the sections that its summaries exclude."""
    distances_um = measure_sections(segment)["distance_um"]
    _, step_um = sample_even_sections(segment)
    intervals = [(sinus.start, sinus.stop, _SINUS_COLOR) for sinus in find_sinuses(segment)]
    intervals += [(start, stop, _EXCLUDED_COLOR) for start, stop in find_runs(~get_included_mask(segment))]
    for start, stop, color in intervals:
        start_um = distances_um[start] - step_um / 2
        end_um = distances_um[stop - 1] + step_um / 2
        axes.axvspan(start_um, end_um, color=color, alpha=0.17, linewidth=0)


def plot_wall_maps(project: Project, segment: VesselSegment) -> Figure:
    """Plot the wall maps of `segment`, one above the other, by distance and angle."""
    wall_map = WallMap(segment, project.stack)
    sections, step_um = sample_even_sections(segment)
    map_names = list(wall_map.titles)[:_MAX_MAP_COUNT]
    # A single section has no step, and is drawn 1 µm wide.
    end_um = (len(segment) - 0.5) * step_um or 1
    extent = (-step_um / 2, end_um, -ANGLE_STEP_DEG / 2, 360 - ANGLE_STEP_DEG / 2)
    figure = create_figure(0.3 + 1.1 * len(map_names))
    for axes, map_name in zip(figure.subplots(len(map_names), sharex=True), map_names, strict=True):
        color_limits = (0, 1) if map_name == "confidence" else None
        values = wall_map.compute_map(map_name)[:, sections]
        image = axes.imshow(values, origin="lower", extent=extent, aspect="auto", clim=color_limits)
        colorbar = figure.colorbar(image, ax=axes, pad=0.01, aspect=10)
        colorbar.ax.tick_params(labelsize=_TICK_LABEL_SIZE_PT)
        axes.set_yticks(range(0, 360, 90))
        x_label = _DISTANCE_LABEL if map_name == map_names[-1] else ""
        label_axes(axes, x_label, "Angle (°)", _get_map_title(wall_map, map_name))
    return figure


def _get_map_title(wall_map: WallMap, map_name: str) -> str:
    """Omit a channel's name, whose characters the figure's font may lack. The table of settings has it."""
    if map_name.startswith("channel-"):
        return f"Intensity of channel {map_name.removeprefix('channel-')}"
    return wall_map.titles[map_name]
