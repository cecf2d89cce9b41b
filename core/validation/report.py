"""Writing a study's tables, t-tests and Bland-Altman plots."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from core.domain.settings import PATCH_LENGTHS
from core.io.atomic import write_atomically
from core.io.table_file import write_csv
from core.metrics.evaluation import BORDER_NAMES, METRIC_TITLES, SCORE_COLUMNS, compute_mean_and_sd, format_score
from core.nn.patch_cnn import PATCH_WIDTH_PX
from core.utils.arrays import Floats
from core.utils.formatting import format_number
from core.utils.tables import Cell
from core.validation.cross_validation import StackResult, StudyResult
from core.validation.paired_tests import PAIRED_TEST_COLUMNS, run_paired_tests
from core.validation.variants import VARIANTS

_SECTION_COLUMNS = ("subject", "stack", "plane", "method", "border", *SCORE_COLUMNS)
_AGREEMENT_LIMIT_SDS = 1.96
"""The limits of agreement contain 95% of normally distributed differences."""
_FIGURE_SIZE_INCHES = (16, 6.5)
_FIGURE_DPI = 110
_PLOT_ROW_COUNT = 2


def write_study_report(study: StudyResult, output_directory: Path) -> str:
    """Write the CSV tables, the plots and `tables.md` of `study` to `output_directory`, and return the Markdown."""
    scores = np.concatenate([stack.scores for stack in study.stacks], axis=1)
    subjects = np.concatenate([np.full(len(stack.plane_indices), stack.subject) for stack in study.stacks])
    _write_table(output_directory / "sections.csv", _SECTION_COLUMNS, _iter_section_rows(study.stacks))
    _write_table(output_directory / "t-tests.csv", PAIRED_TEST_COLUMNS, run_paired_tests(scores, subjects))

    for border, border_name in enumerate(BORDER_NAMES):
        figure = _plot_bland_altman(scores[:, :, border], border_name)
        with write_atomically(output_directory / f"bland-altman-{border_name}.png") as temporary_path:
            figure.savefig(temporary_path, format="png", dpi=_FIGURE_DPI)

    markdown = _format_markdown(study, scores)
    with write_atomically(output_directory / "tables.md") as temporary_path:
        temporary_path.write_text(markdown, encoding="utf-8")
    return markdown


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    with write_atomically(path) as temporary_path:
        write_csv(temporary_path, header, rows)


def _iter_section_rows(stacks: Sequence[StackResult]) -> Iterator[tuple[Cell, ...]]:
    """Yield a row of `_SECTION_COLUMNS` for each stack, variant, labeled section and border."""
    for stack in stacks:
        for variant, variant_scores in zip(VARIANTS, stack.scores, strict=True):
            for plane_index, section_scores in zip(stack.plane_indices, variant_scores, strict=True):
                for border_name, border_scores in zip(BORDER_NAMES, section_scores, strict=True):
                    yield stack.subject, stack.stack_name, int(plane_index), variant.label, border_name, *border_scores


def _format_markdown(study: StudyResult, scores: Floats) -> str:
    """Summarize `study`, whose stacks' scores are concatenated in the (variant, section, border, column) `scores`."""
    seconds_per_section = np.array([stack.seconds_per_section for stack in study.stacks]).T
    lines = [
        f"Mean (SD) over {scores.shape[1]} labelled sections. A missed section has no distances, and no overlap.",
        "BW is Baum-Welch, VT Viterbi, S-E s-excess and CS-E coupled s-excess.",
    ]
    for border, border_name in enumerate(BORDER_NAMES):
        lines.append(f"\n### {border_name.capitalize()} border\n")
        lines += _format_score_table(scores[:, :, border], seconds_per_section)
    if study.patch_accuracy_percent is not None:
        lines.append("\n### Patch classification of the inner border\n\nMean (SD) over subjects.\n")
        header = ["Patch", *(f"{length} × {PATCH_WIDTH_PX}" for length in PATCH_LENGTHS)]
        lines += _format_table(header, [["Accuracy (%)", *_format_column_statistics(study.patch_accuracy_percent)]])
    return "\n".join(lines) + "\n"


def _format_score_table(scores: Floats, seconds_per_section: Floats) -> list[str]:
    """Tabulate one border's (variant, section, column) `scores` and the (variant, stack) `seconds_per_section`."""
    rows = []
    for variant, variant_scores, seconds in zip(VARIANTS, scores, seconds_per_section, strict=True):
        metric_cells = _format_column_statistics(variant_scores[:, : len(METRIC_TITLES)])
        missed_count = np.isnan(variant_scores[:, SCORE_COLUMNS.index("amd_px")]).sum()
        time_cell = "none" if np.isnan(seconds).all() else f"{1000 * np.nanmean(seconds):.0f}"
        rows.append([variant.label, *metric_cells, str(missed_count), time_cell])
    return _format_table(["Method", *METRIC_TITLES.values(), "Missed", "ms per section"], rows)


def _format_column_statistics(values: Floats) -> list[str]:
    """Return "mean (SD)" for each column of the (sample, column) `values`."""
    return [format_score(*compute_mean_and_sd(column)) for column in values.T]


def _format_table(header: list[str], rows: list[list[str]]) -> list[str]:
    """Return the lines of a Markdown table."""
    separator = ["---"] * len(header)
    return [f"| {' | '.join(cells)} |" for cells in (header, separator, *rows)]


def _plot_bland_altman(scores: Floats, border_name: str) -> Figure:
    """Plot each variant's agreement with the true areas, from one border's (variant, section, column) `scores`."""
    figure = Figure(figsize=_FIGURE_SIZE_INCHES, layout="constrained")
    figure.suptitle(f"Area inside the {border_name} border: bias and {_AGREEMENT_LIMIT_SDS} SD")
    figure.supxlabel("Mean of found and true area (µm²)")
    figure.supylabel("Found minus true area (µm²)")
    axes_grid = figure.subplots(_PLOT_ROW_COUNT, len(VARIANTS) // _PLOT_ROW_COUNT, sharex=True)
    for axes, variant, variant_scores in zip(axes_grid.flat, VARIANTS, scores, strict=True):
        areas_um2 = variant_scores[:, SCORE_COLUMNS.index("area_um2")]
        true_areas_um2 = variant_scores[:, SCORE_COLUMNS.index("true_area_um2")]
        errors_um2 = areas_um2 - true_areas_um2
        bias_um2 = errors_um2.mean()
        limit_um2 = _AGREEMENT_LIMIT_SDS * errors_um2.std(ddof=1)
        axes.scatter((areas_um2 + true_areas_um2) / 2, errors_um2, s=8, alpha=0.6)
        for level_um2, line_style in ((bias_um2, "-"), (bias_um2 - limit_um2, "--"), (bias_um2 + limit_um2, "--")):
            axes.axhline(level_um2, color="black", linestyle=line_style, linewidth=0.8)
        axes.set_title(f"{variant.label}\n{format_number(bias_um2, 3)} ± {format_number(limit_um2, 3)}", fontsize=10)
    return figure
