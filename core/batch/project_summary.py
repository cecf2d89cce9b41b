"""The part of a project that a batch needs, cached until the project file changes."""

from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from core.batch.fingerprints import hash_pixels, hash_result
from core.batch.location import StackLocation, create_location
from core.batch.output_directory import BatchOutputDirectory
from core.batch.run_inputs import Calibration, SearchInputs, describe_calibration, describe_search
from core.domain.edits import Edits
from core.domain.parameter_names import replace_parameter_names
from core.domain.project import Project
from core.domain.stack import StackSource
from core.export.messages import format_summary, format_warnings
from core.export.tables import build_summary_rows
from core.io.atomic import get_file_signature, write_atomically
from core.io.project_file import load_project, load_without_pixels
from core.measurement.sections import get_low_confidence_mask
from core.utils.arrays import Pixels
from core.utils.tables import Row
from core.utils.version import get_program_version

WARNINGS_COLUMN = "warnings"
_KEY_SUFFIX = ".summary"
_THUMBNAIL_HEIGHT_IN = 1.45
_THUMBNAIL_DPI = 170


class ProjectSummary(TypedDict):
    stamp: str
    """The program version and the project's file signature. The cache is valid while both are unchanged."""
    stack_name: str
    location: StackLocation
    """That of the project's own source. A record knows better, since it follows a stack that moves."""
    region: list[list[int]]
    """The part of the stack that the project holds. Empty unless it is cropped."""
    shape: list[int]
    """(channel, z, y, x)"""
    pixels_sha256: str
    calibration: Calibration
    is_voxel_size_entered: bool
    """Whether the voxel size is the user's instead of the file's."""
    searches: list[SearchInputs]
    """Those of the segments, in order."""
    checkpoint_sha256: str
    """The hash of the first segment's checkpoint, also if it is a bundled one. Empty if the project has none."""
    result_sha256: str
    has_edits: bool
    """Whether the project holds more than one plain search. A repeated search may leave no such trace."""
    is_stale: bool
    """Whether a segment is older than the calibration."""
    rows: list[Row]
    """A row per part of each range of each segment."""
    warnings: list[str]
    caption: str
    """The measurements and the warnings. Both mention parameters by their names in `core`."""


def load_project_summary(
    output_directory: BatchOutputDirectory, name: str, image: Pixels | None = None
) -> ProjectSummary:
    """Return the summary of the project `name`, and rebuild its cache and its thumbnail if they are out of date.

    A caller that has just saved the project passes its `image`, which avoids reading the pixels again.
    """
    project_path = output_directory.get_project_path(name)
    thumbnail_path = output_directory.get_thumbnail_path(name)
    stamp = f"{get_program_version()} {get_file_signature(project_path)}"
    cached_summary: ProjectSummary = output_directory.read_state(name + _KEY_SUFFIX)
    is_current = cached_summary.get("stamp") == stamp and cached_summary.keys() == ProjectSummary.__required_keys__
    if is_current and (thumbnail_path.exists() or not cached_summary["rows"]):
        return cached_summary

    if image is None:
        project = load_project(project_path)
    else:
        project = load_without_pixels(project_path)
        project = replace(project, stack=replace(project.stack, image=image, has_pixels=True))
    summary = _summarize_project(project, stamp, output_directory)
    if project.segments:
        _write_thumbnail(thumbnail_path, project)
    output_directory.write_state(name + _KEY_SUFFIX, summary)
    return summary


def delete_project_summary(output_directory: BatchOutputDirectory, name: str) -> None:
    output_directory.delete_state(name + _KEY_SUFFIX)
    output_directory.get_thumbnail_path(name).unlink(missing_ok=True)


def _write_thumbnail(path: Path, project: Project) -> None:
    from core.export.figures import plot_borders

    figure = plot_borders(project, project.segments[0], _THUMBNAIL_HEIGHT_IN)
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, format="jpeg", dpi=_THUMBNAIL_DPI)


def _summarize_project(project: Project, stamp: str, output_directory: BatchOutputDirectory) -> ProjectSummary:
    stack = project.stack
    source = stack.source or StackSource(Path(stack.name))
    warnings = {segment.id: format_warnings(segment) for segment in project.segments}
    rows = build_summary_rows(project)
    for row in rows:
        segment = project.get_segment(int(row["vessel"]))
        row["method"] = project.runs[segment.run_id].settings.method
        row["doubtful_sections_in_vessel"] = int(get_low_confidence_mask(segment).sum())
        row[WARNINGS_COLUMN] = replace_parameter_names(" ".join(warnings[segment.id]))
    return ProjectSummary(
        stamp=stamp,
        stack_name=stack.name,
        location=create_location(source, output_directory),
        region=[list(bounds) for bounds in source.region or ()],
        shape=list(stack.image.shape),
        pixels_sha256=hash_pixels(stack.image),
        calibration=describe_calibration(stack),
        is_voxel_size_entered=stack.voxel_size_source == "the user",
        searches=[describe_search(project.get_run_config(segment.run_id)) for segment in project.segments],
        checkpoint_sha256=_get_checkpoint_sha256(project),
        result_sha256=hash_result(project),
        has_edits=bool(source.region) or _has_edits(project),
        is_stale=any(segment.is_stale for segment in project.segments),
        rows=rows,
        warnings=[warning for segment_warnings in warnings.values() for warning in segment_warnings],
        caption=" ".join(format_summary(segment, stack) for segment in project.segments),
    )


def _get_checkpoint_sha256(project: Project) -> str:
    """Versions 0.1.0 and 0.2.0 did not store their bundled checkpoint, so those projects have none."""
    if not project.segments:
        return ""
    return project.runs[project.segments[0].run_id].checkpoint_sha256 or ""


def _has_edits(project: Project) -> bool:
    if project.annotations or len(project.segments) != 1:
        return True
    [segment] = project.segments
    return (segment.id, segment.run_id, segment.name, segment.edits, segment.is_stale) != (1, 1, "", Edits(), False)
