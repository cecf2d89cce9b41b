"""`vesselwall evaluate`: scores each segment against the ground truth of its own vessel."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from app.cli.command import Command
from app.cli.terminal import print_message
from core.utils.errors import InputError

if TYPE_CHECKING:
    from core.domain.segment import VesselSegment

type _SummariesById = Mapping[int, Mapping[str, Any]]
"""The result of `summarize_scores` for each segment that has labels."""

_NAME_COLUMN_WIDTH = 22
_SCORE_COLUMN_WIDTH = 16


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("project", type=Path, metavar="PROJECT.h5", help="a project with walls")
    parser.add_argument("--truth", type=Path, required=True, metavar="LABELS", help="a label image or Fiji ROIs")
    parser.add_argument("--json", action="store_true", help="print JSON")


def _run_evaluate(arguments: Namespace) -> None:
    from core.io.labels_file import read_ground_truth
    from core.io.project_file import load_project
    from core.metrics.evaluation import score_sections, summarize_scores
    from core.metrics.label_matching import select_vessel_labels

    project = load_project(arguments.project)
    if not project.segments:
        raise InputError("This project has no walls yet. Find them first.")
    stack = project.stack
    axes = [project.get_run_config(segment.run_id).settings.axis for segment in project.segments]
    ground_truth = read_ground_truth(arguments.truth, stack, axes[0] if len(axes) == 1 else None)

    summaries = {}
    for segment, axis in zip(project.segments, axes, strict=True):
        other_segments = [other for other in project.segments if other is not segment]
        if own_truth := select_vessel_labels(ground_truth, stack, segment, other_segments, axis):
            summaries[segment.id] = summarize_scores(score_sections(segment, stack, own_truth), stack.pixel_um)
    if not summaries:
        raise InputError(f"{arguments.truth.name} labels none of this project's vessels.")

    if len(project.segments) == 1:
        (summary,) = summaries.values()
        print_message(*([json.dumps(summary)] if arguments.json else _format_table(summary)))
    elif arguments.json:
        print_message(json.dumps(_build_vessels_summary(project.segments, summaries)))
    else:
        print_message(*_format_vessel_tables(project.segments, summaries))


def _build_vessels_summary(segments: Iterable[VesselSegment], summaries: _SummariesById) -> dict[str, Any]:
    """Return the summary of the first labeled segment, with that of each of `segments` in the list "vessels"."""
    from core.metrics.evaluation import BORDER_NAMES

    unlabeled_summary = {"labelled_sections": 0, "missed_sections": 0} | dict.fromkeys(BORDER_NAMES)
    vessels = [
        {"vessel": segment.id, "name": segment.name, **summaries.get(segment.id, unlabeled_summary)}
        for segment in segments
    ]
    first_id = min(summaries)
    return {"vessel": first_id, **summaries[first_id], "vessels": vessels}


def _format_vessel_tables(segments: Iterable[VesselSegment], summaries: _SummariesById) -> list[str]:
    lines = []
    for segment in segments:
        table_lines = _format_table(summaries[segment.id]) if segment.id in summaries else ["No labelled sections"]
        lines += ["", segment.label, *table_lines]
    return lines[1:]


def _format_table(summary: Mapping[str, Any]) -> list[str]:
    """Return the lines of a table with a row per metric and a column per border."""
    from core.metrics.evaluation import BORDER_NAMES, format_score

    lines = [
        f"Mean (SD) over {summary['labelled_sections']} labelled sections, {summary['missed_sections']} of them missed",
        _format_row("", BORDER_NAMES),
    ]
    metric_names = [name for name in summary[BORDER_NAMES[0]] if not name.endswith("_sd")]
    for name in metric_names:
        cells = [format_score(summary[border][name], summary[border][f"{name}_sd"]) for border in BORDER_NAMES]
        lines.append(_format_row(name, cells))
    return lines


def _format_row(name: str, cells: Iterable[str]) -> str:
    aligned_cells = [cell.rjust(_SCORE_COLUMN_WIDTH) for cell in cells]
    return " ".join([name.ljust(_NAME_COLUMN_WIDTH), *aligned_cells])


COMMAND = Command(
    name="evaluate", summary="compare a project's walls with labels", add_arguments=_add_arguments, run=_run_evaluate
)
