"""The exports of the measurement tables: two CSV files and an Excel workbook."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from core.domain.project import Project
from core.export.description import collect_metadata, collect_warnings, format_methods_text
from core.export.earlier_tables import is_earlier_csv, is_earlier_workbook
from core.export.plan import ExportPlan, ExportRequest, PlannedFile
from core.export.registry import ExportFormat
from core.export.tables import build_sections_table, build_summary_rows
from core.io.table_file import write_csv, write_xlsx
from core.utils.tables import Table

_SECTION_KEY_COLUMNS = ("vessel", "section")
_SUMMARY_KEY_COLUMNS = ("vessel", "range", "part")


def plan_sections_csv(request: ExportRequest, export_format: ExportFormat) -> ExportPlan:
    return _plan_csv(request.targets[export_format], request.get_or_compute(_build_sections), _SECTION_KEY_COLUMNS)


def plan_summary_csv(request: ExportRequest, export_format: ExportFormat) -> ExportPlan:
    return _plan_csv(request.targets[export_format], request.get_or_compute(_build_summary), _SUMMARY_KEY_COLUMNS)


def plan_workbook(request: ExportRequest, export_format: ExportFormat) -> ExportPlan:
    sheets = {
        "Summary": request.get_or_compute(_build_summary),
        "Sections": request.get_or_compute(_build_sections),
        "About": _build_about_table(request.project),
    }
    write = partial(write_xlsx, sheets=sheets)
    return ExportPlan([PlannedFile(request.targets[export_format], write, partial(is_earlier_workbook, sheets=sheets))])


def _plan_csv(path: Path, table: Table, key_columns: Sequence[str]) -> ExportPlan:
    write = partial(write_csv, header=table.header, rows=table.rows)
    is_earlier_export = partial(is_earlier_csv, current_header=table.header, key_columns=key_columns)
    return ExportPlan([PlannedFile(path, write, is_earlier_export)])


def _build_sections(request: ExportRequest) -> Table:
    return build_sections_table(request.project)


def _build_summary(request: ExportRequest) -> Table:
    return Table.from_rows(build_summary_rows(request.project))


def _build_about_table(project: Project) -> Table:
    """Return the metadata, the warnings, the methods paragraph and its references as rows of an item and a value."""
    paragraph, references = format_methods_text(project)
    rows = list(collect_metadata(project).items())
    rows += [("Warning", sentence) for sentence in collect_warnings(project)]
    rows.append(("Methods", paragraph))
    rows += [(f"[{number}]", reference) for number, reference in enumerate(references, 1)]
    return Table(["item", "value"], rows)
