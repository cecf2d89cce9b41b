"""Splitting the text of a user's CSV file into a header and rows. An ambiguous structure raises `InputError`."""

import csv
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from core.batch.metadata_table import NAME_COLUMN, parse_number
from core.utils.errors import InputError

_KEY_HEADINGS = (NAME_COLUMN, "file", "filename", "file name")
"""The headings of the column that holds the keys, in order of precedence."""
_DELIMITERS = ",;\t"
_SPREADSHEET_NAME_PATTERN = re.compile(r".+\.(csv|tsv|txt|xlsx?|ods)", re.IGNORECASE)
_DECIMAL_COMMA_PATTERN = re.compile(r"[-+]?(0|[1-9][0-9]*),[0-9]+")


class Header(NamedTuple):
    cells: list[str]
    key_index: int
    """The index of the column that holds the keys."""
    delimiter: str
    line_index: int
    row_number: int
    """From 1, as in a spreadsheet. A row spans several lines if a quoted cell has a line break."""

    @property
    def heading_count(self) -> int:
        return sum(map(bool, self.cells))


def split_records(text: str, file_name: str) -> tuple[Header, dict[int, list[str]]]:
    """Return the header of `text`, and the cells of each row below it by row number.

    Empty rows and repetitions of the header are omitted.
    """
    lines = [f"{line}\n" for line in text.split("\n")]
    try:
        header = _find_header(lines, file_name)
    except csv.Error as error:
        raise InputError(f"{file_name} is not a CSV file ({error}).") from None
    records = dict(_iter_records(lines, header, file_name))
    if header.delimiter == ",":
        _check_unquoted_commas(records, header, file_name)
    return header, records


def _find_header(lines: list[str], file_name: str) -> Header:
    """Return the first row that has a key heading, unless a later row shows that it is a title such as "File: …"."""
    candidates_by_line: dict[int, Header] = {}
    for candidate in sorted(_iter_header_candidates(lines), key=lambda candidate: -candidate.heading_count):
        candidates_by_line.setdefault(candidate.line_index, candidate)
    if not candidates_by_line:
        raise InputError(f"{file_name} needs a column headed {NAME_COLUMN}, with the name of each project or file.")

    header, *later_candidates = (candidates_by_line[index] for index in sorted(candidates_by_line))
    for candidate in later_candidates:
        key_heading = header.cells[header.key_index]
        # Below the documented heading, "stack" or "file" is the name of a project.
        if key_heading == NAME_COLUMN and header.heading_count > 1:
            break
        if candidate.cells == header.cells or candidate.heading_count == 1:
            continue
        if candidate.delimiter != header.delimiter or candidate.heading_count > header.heading_count:
            header = candidate
        elif candidate.key_index == header.key_index:
            raise InputError(
                f"The header of {file_name} may be row {header.row_number}, with {key_heading}, or row "
                f"{candidate.row_number}, with {candidate.cells[candidate.key_index]}. Delete the rows above the "
                f"header, and head the column of names {NAME_COLUMN}."
            )
    return header


def _iter_header_candidates(lines: list[str]) -> Iterator[Header]:
    """Yield each row that has a key heading under any delimiter, except a title that gives the spreadsheet's name."""
    for delimiter in _DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        line_index = 0
        for row_number, record in enumerate(reader, 1):
            cells = [cell.strip() for cell in record]
            headings = [cell.casefold() for cell in cells]
            key_indices = [headings.index(heading) for heading in _KEY_HEADINGS if heading in headings]
            if key_indices and not any(map(_SPREADSHEET_NAME_PATTERN.fullmatch, cells)):
                yield Header(cells, key_indices[0], delimiter, line_index, row_number)
            line_index = reader.line_num


def _iter_records(lines: list[str], header: Header, file_name: str) -> Iterator[tuple[int, list[str]]]:
    # The strict reader rejects spaces between a closing quote and the delimiter.
    padding_pattern = re.compile(f'("(?:[^"]|"")*+")(?: +(?=[{header.delimiter}\n]))?')
    table_lines = [padding_pattern.sub(r"\1", line) for line in lines[header.line_index :]]
    reader = csv.reader(table_lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    row_number = header.row_number
    line_index = 0
    try:
        for record in reader:
            record_lines = table_lines[line_index : reader.line_num]
            # Two stray quotes, such as ditto marks, join lines that are each a complete row.
            delimiter_counts = {line.count(header.delimiter) for line in record_lines}
            if len(record_lines) > 1 and delimiter_counts == {len(header.cells) - 1}:
                raise csv.Error
            cells = [cell.strip() for cell in record]
            if any(cells) and cells != header.cells:
                yield row_number, cells
            row_number += 1
            line_index = reader.line_num
    except csv.Error:
        raise InputError(
            f"Row {row_number} of {file_name} has a quote that is not closed at the end of its cell: "
            f"{table_lines[line_index].strip()}"
        ) from None


def _check_unquoted_commas(records: dict[int, list[str]], header: Header, file_name: str) -> None:
    """Raise `InputError` if a row is longer than others, and joining two of its cells as in 3,5 would explain that.

    Unless it is longer than the header, the joined row must have its numbers in the same columns as a shorter row.
    """
    cells_by_length = {len(cells): cells for cells in records.values()}
    column_count = len(header.cells)
    for row_number, cells in records.items():
        number_texts = {
            index: ",".join(pair)
            for index, pair in enumerate(pairwise(cells[: column_count + 1]))
            if index != header.key_index and _DECIMAL_COMMA_PATTERN.fullmatch(",".join(pair))
        }
        shorter_rows = [row for length, row in cells_by_length.items() if 0 < len(cells) - length <= len(number_texts)]
        for index, number_text in number_texts.items():
            joined_cells = [cells[index], *cells[index + 2 :]]
            if len(cells) > column_count or any(_have_same_types(joined_cells, row[index:]) for row in shorter_rows):
                raise InputError(
                    f"Row {row_number} of {file_name} has {number_text} under {header.cells[index]}, which may be one "
                    f"number or two cells. Write it without the comma, or give each row {column_count} cells."
                )


def _have_same_types(cells: list[str], other_cells: list[str]) -> bool:
    """Return whether some columns are filled in both rows, and each of them has either two numbers or two texts."""
    pairs = [pair for pair in zip(cells, other_cells, strict=False) if all(pair)]
    agreements = {(parse_number(cell) is None) == (parse_number(other_cell) is None) for cell, other_cell in pairs}
    return agreements == {True}
