"""Writing CSV files and Excel workbooks. Text is never interpreted as a formula, and NaN or infinity is left empty."""

import csv
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from io import BytesIO, StringIO
from math import isfinite
from pathlib import Path
from typing import Any

from core.utils.errors import OutputError
from core.utils.tables import Cell, Table

_FORMULA_PREFIXES = ("=", "+", "-", "@")
_MAX_SHEET_ROW_COUNT = 1_048_576
"""Excel's limit, which includes the header row."""
_COLUMN_PADDING_CHARACTERS = 2
_MIN_COLUMN_WIDTH_CHARACTERS = 12
_MAX_COLUMN_WIDTH_CHARACTERS = 40


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[Cell]], *, is_editable: bool = False) -> None:
    """Write `header` and `rows` in UTF-8. Floats have seven significant digits, and surrogates become "?".

    Excel needs a byte order mark to recognize UTF-8, but scripts may read it as part of the first heading. The file
    therefore has one only if it holds non-ASCII text, or `is_editable`: without one, Excel would save the text
    that a user adds in the system's encoding.
    """
    buffer = StringIO()
    csv.writer(buffer).writerows(map(_format_cell, row) for row in (header, *rows))
    content = buffer.getvalue().encode(errors="replace")
    needs_mark = is_editable or not content.isascii()
    path.write_bytes(BOM_UTF8 + content if needs_mark else content)


def write_xlsx(path: Path, sheets: Mapping[str, Table]) -> None:
    """Write one worksheet per item of `sheets`, titled by its key. Numbers are rounded as in `write_csv`."""
    from xlsxwriter import Workbook

    if any(len(table.rows) >= _MAX_SHEET_ROW_COUNT for table in sheets.values()):
        raise OutputError(f"A sheet holds at most {_MAX_SHEET_ROW_COUNT:,} rows. Export the table as CSV.")
    buffer = BytesIO()
    with Workbook(buffer, {"in_memory": True}) as workbook:
        header_format = workbook.add_format({"bold": True})
        for title, table in sheets.items():
            _write_worksheet(workbook.add_worksheet(title), table, header_format)
    path.write_bytes(buffer.getvalue())


def _format_cell(value: Cell) -> str:
    if isinstance(value, str):
        # The apostrophe stops a spreadsheet program from evaluating the text as a formula.
        return f"'{value}" if value.lstrip().startswith(_FORMULA_PREFIXES) else value
    if isinstance(value, int):
        return str(value)
    return f"{value:.7g}" if isfinite(value) else ""


def _write_worksheet(worksheet: Any, table: Table, header_format: Any) -> None:
    header, rows = table
    worksheet.freeze_panes(1, 0)
    for column_index, name in enumerate(header):
        width = max(len(name) + _COLUMN_PADDING_CHARACTERS, _MIN_COLUMN_WIDTH_CHARACTERS)
        worksheet.set_column(column_index, column_index, min(width, _MAX_COLUMN_WIDTH_CHARACTERS))
    for row_index, cells in enumerate((header, *rows)):
        text_format = header_format if row_index == 0 else None
        for column_index, value in enumerate(cells):
            if isinstance(value, str) and value:
                # A file name may contain surrogates, which UTF-8 cannot encode.
                text = value.encode(errors="replace").decode()
                worksheet.write_string(row_index, column_index, text, text_format)
            elif not isinstance(value, str) and isfinite(value):
                worksheet.write_number(row_index, column_index, float(_format_cell(value)))
