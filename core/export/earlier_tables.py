"""Recognizing the CSV files and workbooks of an earlier export. One that the user has extended is the user's."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from core.export.earlier_exports import iter_csv_rows, reject_unreadable
from core.utils.tables import Table

_PROVENANCE_COLUMNS = {"vessel", "z_factor", "channels"}
"""Every release has written them in both tables of measurements."""
_XLSXWRITER_APP_VERSION = "12.0000"
"""XlsxWriter records it in every workbook. A program that saves the workbook again records its own."""


@reject_unreadable
def is_earlier_csv(path: Path, current_header: Sequence[str], key_columns: Sequence[str]) -> bool:
    """Return whether `path` has no column outside `current_header`, and no row that an export would not have.

    The cells of `key_columns` identify a row, so they are empty in an appended total, and repeat in merged exports.
    """
    rows = iter_csv_rows(path)
    header = next(rows)
    if not _is_earlier_header(header, current_header):
        return False
    keys = set()
    for row in rows:
        if len(row) != len(header):
            return False
        cells = dict(zip(header, row, strict=True))
        key = tuple(cells[column] for column in key_columns)
        if key in keys or not cells["vessel"].isdecimal():
            return False
        keys.add(key)
    return True


@reject_unreadable
def is_earlier_workbook(path: Path, sheets: Mapping[str, Table]) -> bool:
    """Return whether `path` has only the sheets and columns of `sheets`, and no other program has saved it."""
    with ZipFile(path) as archive:
        properties = ElementTree.fromstring(archive.read("docProps/app.xml"))
        titles = [element.text for element in properties.iterfind("{*}TitlesOfParts//{*}lpstr")]
        if properties.findtext("{*}AppVersion") != _XLSXWRITER_APP_VERSION or titles != list(sheets):
            return False
        strings = ["".join(item.itertext()) for item in ElementTree.fromstring(archive.read("xl/sharedStrings.xml"))]
        for sheet_number, table in enumerate(sheets.values(), 1):
            header = [strings[index] for index in _read_header_indices(archive, sheet_number)]
            if not _is_earlier_header(header, table.header):
                return False
    return True


def _is_earlier_header(header: Sequence[str], current_header: Sequence[str]) -> bool:
    """Return whether `header` is `current_header`, perhaps without the columns that later releases have added."""
    known_columns = [column for column in current_header if column in header]
    required_columns = {current_header[0], *_PROVENANCE_COLUMNS.intersection(current_header)}
    return list(header) == known_columns and required_columns.issubset(header)


def _read_header_indices(archive: ZipFile, sheet_number: int) -> list[int]:
    """Return the indices into the shared strings of the cells in a sheet's first row, without parsing the rest."""
    with archive.open(f"xl/worksheets/sheet{sheet_number}.xml") as file:
        first_row = next(element for _, element in ElementTree.iterparse(file) if element.tag.endswith("}row"))
    return [int("".join(cell.itertext())) for cell in first_row]
