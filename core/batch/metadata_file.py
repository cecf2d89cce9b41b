"""Reading and writing a `MetadataTable` as a CSV file that the user edits in a spreadsheet."""

import hashlib
import os
import re
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from core.batch.metadata_numbers import NumberedRows, normalize_numbers
from core.batch.metadata_records import split_records
from core.batch.metadata_table import NAME_COLUMN, MetadataTable, parse_number
from core.batch.output_directory import BatchOutputDirectory
from core.io.atomic import write_atomically
from core.io.table_file import write_csv
from core.utils.errors import InputError
from core.utils.tables import Cell

METADATA_FILE_NAME = "columns.csv"
_IMPORTED_ROWS_KEY = "imported-columns"
"""The state file of `MetadataTable.imported_rows`."""
_MAX_BYTE_COUNT = 20_000_000


def load_metadata_table(output_directory: BatchOutputDirectory) -> MetadataTable:
    """Return the table in `output_directory`, or an empty one if there is none."""
    path = output_directory.path / METADATA_FILE_NAME
    if not path.exists():
        return MetadataTable()
    table = _parse_file(path, is_saved_table=True)
    return replace(table, imported_rows=output_directory.read_state(_IMPORTED_ROWS_KEY))


def save_metadata_table(output_directory: BatchOutputDirectory, table: MetadataTable) -> None:
    """Atomically replace the table in `output_directory`."""
    with write_atomically(output_directory.path / METADATA_FILE_NAME) as temporary_path:
        write_metadata_table(temporary_path, table)
    if table.imported_rows != output_directory.read_state(_IMPORTED_ROWS_KEY):
        output_directory.write_state(_IMPORTED_ROWS_KEY, table.imported_rows)


def read_metadata_table(path: Path) -> MetadataTable:
    """Parse a UTF-8 file whose delimiter is a comma, a semicolon or a tab. Raises `InputError` if it is ambiguous."""
    table = _parse_file(path, is_saved_table=False)
    # A results directory may be shared, so it must not hold the path itself.
    return replace(table, source_id=hashlib.sha256(os.fsencode(path.resolve())).hexdigest())


def write_metadata_table(path: Path, table: MetadataTable) -> None:
    records = []
    for key, row in table.rows.items():
        cells = [_convert_cell(row.get(name, "")) for name in table.column_names]
        records.append([key, *cells])
    write_csv(path, [NAME_COLUMN, *table.column_names], records, is_editable=True)


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_BYTE_COUNT:
            raise InputError(f"{path.name} is over {_MAX_BYTE_COUNT // 10**6} MB, too large for a list of stacks.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Could not read {path}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not text in UTF-8. Save it as CSV UTF-8.") from None


def _parse_file(path: Path, *, is_saved_table: bool) -> MetadataTable:
    """Parse `path`. `is_saved_table` says that `save_metadata_table` wrote it, though the user may have edited it."""
    header, records = split_records(_read_text(path), path.name)
    headings = [_unescape_cell(cell) for cell in header.cells]
    for heading in headings:
        if heading and headings.count(heading) > 1:
            raise InputError(f"{path.name} has two columns headed {heading}.")
    key_heading = headings[header.key_index]

    keys = {}
    numbered_rows: NumberedRows = {}
    for row_number, cells in records.items():
        location = f"Row {row_number} of {path.name}"
        row = {heading: _unescape_cell(cell) for heading, cell in zip_longest(headings, cells, fillvalue="") if cell}
        if "" in row:
            raise InputError(f"{location} has {row['']} under no heading. Is there a comma in a number?")
        if key_heading not in row:
            raise InputError(f"{location} names no stack.")
        keys[row_number] = row.pop(key_heading)
        numbered_rows[row_number] = row
    # While a saved table has the delimiter that it was written with, its cells must be read back unchanged.
    if not (is_saved_table and header.delimiter == ","):
        numbered_rows = normalize_numbers(numbered_rows, header.delimiter, path.name)

    rows: dict[str, dict[str, str]] = {}
    for row_number, row in numbered_rows.items():
        # Text that is pasted from a document may have no-break spaces, which would make two groups of one.
        texts = {heading: text.replace("\N{NO-BREAK SPACE}", " ") for heading, text in row.items()}
        if rows.setdefault(keys[row_number], texts) != texts:
            raise InputError(f"Row {row_number} of {path.name} is a second, different one for {keys[row_number]}.")
    column_names = tuple(heading for heading in headings if heading and heading != key_heading)
    return MetadataTable(column_names, rows)


def _unescape_cell(cell: str) -> str:
    """Remove the apostrophe that `write_csv` prefixes to text that a spreadsheet would evaluate as a formula."""
    return re.sub(r"^'(?=[-=+@])", "", cell)


def _convert_cell(text: str) -> Cell:
    """Return `text` as a float if that is written back identically, so that `write_csv` does not escape a minus."""
    value = parse_number(text)
    return value if value is not None and f"{value:.7g}" == text else text
