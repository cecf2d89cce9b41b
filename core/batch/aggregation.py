"""Writing a batch's tables, contact sheet and series plots from the current content of its projects."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from core.batch.location import StackLocation, hash_path, resolve_location
from core.batch.metadata_file import METADATA_FILE_NAME, load_metadata_table, save_metadata_table
from core.batch.metadata_table import NAME_COLUMN, MetadataTable, ProjectOrigin
from core.batch.output_directory import (
    SEQUENCE_POSITIONS_KEY,
    TABLE_CHECKSUMS_KEY,
    BatchOutputDirectory,
    SequencePosition,
)
from core.batch.project_index import IndexEntry, load_project_index
from core.batch.project_summary import ProjectSummary, delete_project_summary
from core.batch.run_inputs import PROPAGATED_SETTINGS, omit_settings
from core.batch.state_migration import migrate_state
from core.batch.table_rows import build_stack_cells, build_table, iter_range_rows
from core.domain.parameter_names import replace_parameter_names
from core.io.atomic import write_atomically
from core.io.table_file import write_csv, write_xlsx
from core.utils.errors import OutputError
from core.utils.progress import Progress, ignore_progress
from core.utils.tables import Row, Table

TABLE_FILE_NAME = "table.csv"
WORKBOOK_FILE_NAME = "table.xlsx"
CONTACT_SHEET_FILE_NAME = "contact-sheet.pdf"
SERIES_PLOT_FILE_NAME = "series.pdf"


@dataclass(frozen=True)
class AggregatedResults:
    rows: list[Row] = field(default_factory=list)
    """Those of `TABLE_FILE_NAME`: one per range of each segment of each project."""
    warnings: list[str] = field(default_factory=list)
    metadata_keys: dict[str, list[str]] = field(default_factory=dict)
    """For each project in the table, the keys of its rows in the metadata table."""
    warning_counts: dict[str, int] = field(default_factory=dict)
    """For each project in the table, the number of its warnings."""
    problems: dict[str, str] = field(default_factory=dict)
    """By name, why a stack or a project has no row."""


def aggregate_results(
    output_directory: BatchOutputDirectory, progress: Progress = ignore_progress
) -> AggregatedResults:
    """Write the tables and the PDF files for all projects in `output_directory`, and return the main table's rows.

    No stack is read. Raises `DirectoryLockedError` if another process is writing to the directory.
    """
    with output_directory.lock():
        migrate_state(output_directory)
        entries = load_project_index(output_directory, progress)
        for entry in entries:
            if not entry.has_project:
                delete_project_summary(output_directory, entry.name)
        progress(1, "Making the table")
        return _write_results(output_directory, entries)


def _write_results(output_directory: BatchOutputDirectory, entries: list[IndexEntry]) -> AggregatedResults:
    project_names = [entry.name for entry in entries if entry.has_project]
    summaries = {entry.name: entry.summary for entry in entries if entry.summary and not entry.problem}
    locations = {entry.name: entry.location for entry in entries if entry.location}
    error_messages = _collect_problems(entries, output_directory)
    positions: dict[str, SequencePosition] = output_directory.read_state(SEQUENCE_POSITIONS_KEY)

    metadata_table = load_metadata_table(output_directory)
    # A name without a row still claims its key, which would otherwise pass to another file with that stem.
    origins = {entry.name: ProjectOrigin(Path(), "") for entry in entries}
    user_paths = {hash_path(Path(key)): Path(key) for key in metadata_table.rows if Path(key).is_absolute()}
    for name in summaries:
        stack_path = _get_stack_path(locations[name], user_paths, output_directory)
        origins[name] = ProjectOrigin(stack_path, positions[name]["sequence"] if name in positions else "")
    metadata_keys = {name: keys for name, keys in metadata_table.match_projects(origins).items() if name in summaries}
    warnings = [
        *(f"{name}.h5 has no row. {error_messages[name]}" for name in project_names if name in error_messages),
        *_iter_comparison_warnings(summaries),
        *_iter_metadata_warnings(metadata_table, metadata_keys, error_messages),
    ]
    # The file is a template with a row per project until the user fills in a cell. After that it is not rewritten.
    if not metadata_table.used_column_names and list(metadata_table.rows) != project_names:
        template = MetadataTable(metadata_table.column_names, {name: {} for name in project_names})
        save_metadata_table(output_directory, template)

    range_rows = []
    part_rows = []
    for name, summary in summaries.items():
        metadata_cells = metadata_table.get_typed_cells(metadata_keys[name])
        stack_cells = build_stack_cells(name, summary, locations[name], positions.get(name), metadata_cells)
        range_rows += [stack_cells | row for row in iter_range_rows(summary["rows"])]
        part_rows += [stack_cells | row for row in summary["rows"]]

    table = build_table(range_rows)
    sheets = {
        "Stacks": table,
        "Parts": build_table(part_rows),
        "Problems": Table(
            [NAME_COLUMN, "problem"], [(name, replace_parameter_names(text)) for name, text in error_messages.items()]
        ),
    }
    warnings += _replace_table_file(output_directory, TABLE_FILE_NAME, lambda path: write_csv(path, *table))
    warnings += _replace_table_file(output_directory, WORKBOOK_FILE_NAME, lambda path: write_xlsx(path, sheets))
    _write_pdf_files(output_directory, summaries, error_messages, range_rows, metadata_table.used_column_names)
    warning_counts = {name: len(summary["warnings"]) for name, summary in summaries.items()}
    return AggregatedResults(range_rows, warnings, metadata_keys, warning_counts, error_messages)


def _collect_problems(entries: list[IndexEntry], output_directory: BatchOutputDirectory) -> dict[str, str]:
    """Return the problems by name, except the failure of a stack that has no project and has been removed."""
    problems = {}
    for entry in entries:
        path = resolve_location(entry.location, output_directory) if entry.location else None
        if entry.problem and (entry.has_project or not path or path.exists()):
            problems[entry.name] = entry.problem
    return problems


def _get_stack_path(
    location: StackLocation, user_paths: Mapping[str, Path], output_directory: BatchOutputDirectory
) -> Path:
    """Return the path by which the user's columns may name `location`. `user_paths` are their absolute keys by hash."""
    path_sha256 = location["path_sha256"]
    path = user_paths.get(path_sha256) or resolve_location(location, output_directory)
    # The hash tells apart two files whose paths end in the same parts.
    return path or Path(path_sha256, location["path"])


def _iter_comparison_warnings(summaries: Mapping[str, ProjectSummary]) -> Iterator[str]:
    """Report rows that may be one sample, and rows that may not be comparable."""
    names_by_pixels = defaultdict(list)
    names_by_search = defaultdict(list)
    for name, summary in summaries.items():
        if summary["searches"]:
            names_by_pixels[summary["pixels_sha256"]].append(name)
            search = omit_settings(summary["searches"][0], *PROPAGATED_SETTINGS)
            names_by_search[json.dumps([search["settings"], summary["checkpoint_sha256"]], sort_keys=True)].append(name)
    for names in names_by_pixels.values():
        if len(names) > 1:
            yield f"These stacks have the same pixels, and each has its row: {', '.join(names)}."
    for names in sorted(names_by_search.values(), key=len, reverse=True)[1:]:
        yield f"These were found with other settings or another model than the rest: {', '.join(names)}."


def _iter_metadata_warnings(
    metadata_table: MetadataTable, metadata_keys: Mapping[str, list[str]], failed_names: Container[str]
) -> Iterator[str]:
    if not metadata_table.used_column_names:
        return
    yield from metadata_table.describe_conflicts(metadata_keys)
    unmatched_names = [name for name, keys in metadata_keys.items() if not keys]
    if unmatched_names:
        yield f"{METADATA_FILE_NAME} has no row for {', '.join(unmatched_names)}."
    matched_keys = {key for keys in metadata_keys.values() for key in keys}
    unmatched_keys = [
        key for key in metadata_table.rows if key not in matched_keys and Path(key).stem not in failed_names
    ]
    if unmatched_keys:
        yield f"These rows of {METADATA_FILE_NAME} fit no project, or fit two files: {', '.join(unmatched_keys)}."


def _replace_table_file(
    output_directory: BatchOutputDirectory, file_name: str, write_table: Callable[[Path], None]
) -> list[str]:
    """Write `file_name` with `write_table`, and return the warnings.

    An existing file that the user has edited, or that the batch did not write, is renamed instead of overwritten.
    """
    path = output_directory.path / file_name
    checksums = output_directory.read_state(TABLE_CHECKSUMS_KEY)
    warnings = []
    with write_atomically(path) as temporary_path:
        write_table(temporary_path)
        new_checksum = _compute_checksum(temporary_path)
        if path.exists() and _compute_checksum(path) not in (new_checksum, checksums.get(file_name)):
            backup_path = _find_backup_path(path)
            path.rename(backup_path)
            warnings.append(
                f"{file_name} had been changed, and is kept as {backup_path.name}. "
                f"Put your columns in {METADATA_FILE_NAME}."
            )
    output_directory.write_state(TABLE_CHECKSUMS_KEY, checksums | {file_name: new_checksum})
    return warnings


def _compute_checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _find_backup_path(path: Path) -> Path:
    candidates = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
    return next(candidate for candidate in candidates if not candidate.exists())


def _write_pdf_files(
    output_directory: BatchOutputDirectory,
    summaries: Mapping[str, ProjectSummary],
    error_messages: Mapping[str, str],
    range_rows: list[Row],
    metadata_columns: list[str],
) -> None:
    # The window imports this module at start-up, and ReportLab and Matplotlib are slow to import.
    from core.batch.pdf_reports import write_contact_sheet, write_series_plots

    with write_atomically(output_directory.path / CONTACT_SHEET_FILE_NAME) as temporary_path:
        write_contact_sheet(temporary_path, output_directory, summaries, error_messages)
    if any("series" in row for row in range_rows):
        with write_atomically(output_directory.path / SERIES_PLOT_FILE_NAME) as temporary_path:
            write_series_plots(temporary_path, range_rows, metadata_columns)
    else:
        _delete_series_plots(output_directory)


def _delete_series_plots(output_directory: BatchOutputDirectory) -> None:
    path = output_directory.path / SERIES_PLOT_FILE_NAME
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"Could not delete the outdated {path}: {error.strerror}.") from error
