"""The layout of a batch's PDF files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from reportlab.platypus import Flowable, Image, KeepTogether

from core.batch.output_directory import BatchOutputDirectory
from core.batch.project_summary import ProjectSummary
from core.batch.sequence_curves import SequenceCurve, iter_sequence_curves
from core.domain.parameter_names import replace_parameter_names
from core.export.figures import INNER_ON_WHITE, OUTER_ON_WHITE, create_figure, label_axes
from core.export.pdf import WIDTH_PT, create_image, create_paragraph, write_pdf
from core.utils.tables import Row

_PLOT_HEIGHT_IN = 2.6
_MARKER_SIZE_PT = 4
_LEGEND_SIZE_PT = 7


def write_contact_sheet(
    path: Path,
    output_directory: BatchOutputDirectory,
    summaries: Mapping[str, ProjectSummary],
    error_messages: Mapping[str, str],
) -> None:
    """Write the `error_messages`, then the caption and the thumbnail of each of `summaries`. Both are by name."""
    flowables: list[Flowable] = [
        create_paragraph("The inner border is yellow and the outer red. Dotted stretches are inferred.")
    ]
    if error_messages:
        flowables.append(create_paragraph("Failed or left out", "heading"))
        for name, message in error_messages.items():
            flowables.append(create_paragraph(f"{name}: {replace_parameter_names(message)}"))
    for name, summary in summaries.items():
        caption = replace_parameter_names(summary["caption"]) or "No walls."
        entry = [create_paragraph(name, "heading"), create_paragraph(caption, "cell")]
        if summary["rows"]:
            entry.append(Image(output_directory.get_thumbnail_path(name), WIDTH_PT, WIDTH_PT, "proportional"))
        flowables.append(KeepTogether(entry))
    write_pdf(path, "Contact sheet", flowables)


def write_series_plots(path: Path, range_rows: Sequence[Row], metadata_columns: Sequence[str]) -> None:
    """Write a plot of each curve of `iter_sequence_curves`."""
    flowables: list[Flowable] = [create_paragraph("Means over each stack's counted sections.")]
    for curve in iter_sequence_curves(range_rows, metadata_columns):
        heading = create_paragraph(curve.title, "heading")
        flowables.append(KeepTogether([heading, create_image(_plot_curve(curve))]))
    write_pdf(path, "Diameter along each series", flowables)


def _plot_curve(curve: SequenceCurve) -> Figure:
    figure = create_figure(_PLOT_HEIGHT_IN)
    axes = figure.subplots()
    x_values = curve.x_values
    axes.plot(x_values, curve.outer_diameters_um, "s-", color=OUTER_ON_WHITE, label="outer", markersize=_MARKER_SIZE_PT)
    axes.plot(x_values, curve.inner_diameters_um, "o-", color=INNER_ON_WHITE, label="inner", markersize=_MARKER_SIZE_PT)
    axes.legend(fontsize=_LEGEND_SIZE_PT, frameon=False)
    axes.locator_params("x", integer=True)
    label_axes(axes, curve.x_label, "Diameter (µm)")
    return figure
