"""The rows of a batch's tables. Their column names are released."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import isnan, nan

from core.batch.location import StackLocation, get_file_name
from core.batch.metadata_table import NAME_COLUMN
from core.batch.output_directory import SequencePosition
from core.batch.project_summary import WARNINGS_COLUMN, ProjectSummary
from core.export.tables import order_columns
from core.measurement.summary import ALL_PART, SINUS_PART, TUBE_PART, WHOLE_RANGE
from core.utils.tables import Cell, Row, Table

_SEQUENCE_COLUMNS = ("series", "step", "time_s")
_TUBE_COLUMNS = ("mean_inner_diameter_um", "mean_outer_diameter_um", "mean_wall_thickness_um")
_SINUS_COLUMNS = ("length_um", *_TUBE_COLUMNS)
_SINUS_RATIO_COLUMN = "sinus_to_tube_ratio"


def build_stack_cells(
    name: str, summary: ProjectSummary, location: StackLocation, position: SequencePosition | None, metadata_cells: Row
) -> Row:
    """Return the leading cells of each row of the project `name`.

    A column of `metadata_cells` that has the name of a built-in column gets the prefix "own ".
    """
    cells: Row = {NAME_COLUMN: name, "file": get_file_name(location), "file_series": location["series"]}
    if position and position["sequence"]:
        cells["series"] = position["sequence"]
        cells["step"] = position["step"]
        cells["time_s"] = nan if position["time_s"] is None else position["time_s"]
    measurement_columns = summary["rows"][0].keys() if summary["rows"] else ()
    reserved_columns = {*cells, *_SEQUENCE_COLUMNS, *measurement_columns}
    for column, cell in metadata_cells.items():
        cells[f"own {column}" if column in reserved_columns else column] = cell
    return cells


def iter_range_rows(part_rows: Sequence[Row]) -> Iterator[Row]:
    """Merge the `part_rows` of each segment and range into one row.

    It has the measurements of the whole range, then those of its tube, then those of the sinus that is widest
    relative to the tube, and last the segment's warnings.
    """
    for _, group in groupby(part_rows, lambda row: (row["vessel"], row["range"])):
        rows_by_part = {str(row["part"]): row for row in group}
        tube_row = rows_by_part.get(TUBE_PART, {})
        sinus_rows = [row for part, row in rows_by_part.items() if part.startswith(SINUS_PART)]
        # A sinus whose sections are all excluded has no ratio.
        measured_rows = [row for row in sinus_rows if not isnan(float(row[_SINUS_RATIO_COLUMN]))]
        widest_sinus_row = max(measured_rows or sinus_rows, key=lambda row: row[_SINUS_RATIO_COLUMN], default={})

        range_row = {
            column: cell
            for column, cell in rows_by_part[ALL_PART].items()
            if column not in ("part", _SINUS_RATIO_COLUMN)
        }
        range_row |= {f"tube_{column}": tube_row.get(column, nan) for column in _TUBE_COLUMNS}
        range_row["sinuses"] = len(sinus_rows)
        range_row[_SINUS_RATIO_COLUMN] = widest_sinus_row.get(_SINUS_RATIO_COLUMN, nan)
        range_row |= {f"sinus_{column}": widest_sinus_row.get(column, nan) for column in _SINUS_COLUMNS}
        range_row = order_columns(range_row)
        range_row[WARNINGS_COLUMN] = range_row.pop(WARNINGS_COLUMN)
        yield range_row


def select_primary_rows(range_rows: Sequence[Row]) -> list[Row]:
    """Return the row that represents each project: that of the whole range of its segment with the lowest id."""
    rows_by_project: dict[Cell, list[Row]] = {}
    for row in range_rows:
        if row["range"] == WHOLE_RANGE:
            rows_by_project.setdefault(row[NAME_COLUMN], []).append(row)
    return [min(rows, key=lambda row: row["vessel"]) for rows in rows_by_project.values()]


def build_table(rows: Sequence[Row]) -> Table:
    """Return `rows` as a table, in the column order of the row that has the most columns."""
    if not rows:
        return Table([NAME_COLUMN], [])
    widest_row = max(rows, key=len)
    table = Table.from_rows([widest_row, *rows])
    return Table(table.header, table.rows[1:])
