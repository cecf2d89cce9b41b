"""The export of a project as a PDF report."""

from functools import partial
from pathlib import Path

from matplotlib.figure import Figure
from reportlab.platypus import Flowable, KeepTogether

from core.domain.project import Project
from core.domain.segment import VesselSegment
from core.export.description import collect_metadata, collect_warnings, format_methods_text
from core.export.figures import plot_borders, plot_profile, plot_wall_maps
from core.export.messages import format_measurements
from core.export.pdf import create_image, create_paragraph, create_table, is_unedited_pdf, write_pdf
from core.export.plan import ExportPlan, ExportRequest, PlannedFile
from core.export.registry import ExportFormat
from core.measurement.end_extension import get_solid_extension
from core.measurement.summary import MEAN_TITLES, TOTAL_TITLES, format_section_counts, summarize_segment
from core.utils.formatting import format_mean_sd, format_number

_TOTAL_WIDTH_RATIOS = (1.2, 0.7, 0.9, 1.1, 1.1, 1.1, 1.1, 1.2)
_MEAN_WIDTH_RATIOS = (0.9, 0.7, 1, 1.1, 1.1, 1.1, 1.1, 1.1, 1.3)
_METADATA_WIDTH_RATIOS = (1, 3)
_BORDERS_CAPTION = "The inner border is yellow and the outer red. Dotted stretches are inferred."
_PROFILE_CAPTION = "Sinuses are shaded blue, and sections that the summaries leave out grey."
_WALL_MAPS_CAPTION = "The wall, unrolled."
_MEANS_CAPTION = "Means ± SD over the counted sections. A dash stands for what cannot be measured."


def plan_report(request: ExportRequest, export_format: ExportFormat) -> ExportPlan:
    file = PlannedFile(request.targets[export_format], partial(_write_report, request), is_unedited_pdf)
    return ExportPlan([file])


def _write_report(request: ExportRequest, path: Path) -> None:
    project = request.project
    flowables = [create_paragraph("Warnings", "heading")]
    flowables += [create_paragraph(f"• {sentence}") for sentence in collect_warnings(project)]
    for index, segment in enumerate(project.segments):
        request.progress(index / len(project.segments), "Drawing the report")
        flowables += _build_results(project, segment)
    flowables += _build_methods(project)
    flowables += [
        create_paragraph("Stack and settings", "heading"),
        create_table([("Item", "Value"), *collect_metadata(project).items()], _METADATA_WIDTH_RATIOS),
    ]
    write_pdf(path, project.stack.name, flowables)


def _build_results(project: Project, segment: VesselSegment) -> list[Flowable]:
    heading = segment.label if len(project.segments) > 1 else "Results"
    return [
        create_paragraph(heading, "heading"),
        create_paragraph(format_measurements(segment, project.stack)),
        *_build_summary_tables(project, segment),
        _create_captioned_figure(plot_borders(project, segment), _BORDERS_CAPTION),
        _create_captioned_figure(plot_profile(segment), _PROFILE_CAPTION),
        _create_captioned_figure(plot_wall_maps(project, segment), _WALL_MAPS_CAPTION),
    ]


def _build_summary_tables(project: Project, segment: VesselSegment) -> list[Flowable]:
    """Return a table of totals and a table of means, each with a row per part of each range."""
    total_rows = [["Range", "Part", *TOTAL_TITLES.values()]]
    mean_rows = [["Range", "Part", "Sections counted", *MEAN_TITLES.values()]]
    for row in summarize_segment(segment, get_solid_extension(segment, project.stack)):
        names = [str(row["range"]), str(row["part"])]
        totals = [format_number(float(row[column])) for column in TOTAL_TITLES]
        means = [format_mean_sd(float(row[f"mean_{column}"]), float(row[f"sd_{column}"])) for column in MEAN_TITLES]
        total_rows.append([*names, *totals])
        mean_rows.append([*names, format_section_counts(row), *means])
    return [
        create_table(total_rows, _TOTAL_WIDTH_RATIOS),
        create_table(mean_rows, _MEAN_WIDTH_RATIOS),
        create_paragraph(_MEANS_CAPTION),
    ]


def _build_methods(project: Project) -> list[Flowable]:
    paragraph, references = format_methods_text(project)
    flowables = [create_paragraph("Methods", "heading"), create_paragraph(paragraph)]
    flowables += [create_paragraph(f"[{number}] {reference}", "cell") for number, reference in enumerate(references, 1)]
    return flowables


def _create_captioned_figure(figure: Figure, caption: str) -> Flowable:
    return KeepTogether([create_image(figure), create_paragraph(caption)])
