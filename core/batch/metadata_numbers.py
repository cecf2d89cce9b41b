"""Rewriting the numbers of a user's CSV file with a decimal point and without digit grouping."""

import re
from collections import defaultdict
from collections.abc import Iterable

from core.utils.errors import InputError

type NumberedRows = dict[int, dict[str, str]]
"""The non-empty cells by row number, and then by heading."""

_SIGN = "[-+\N{MINUS SIGN}]?"
_GROUP_SEPARATORS = "'\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
"""In addition to whichever of the point and the comma is not the decimal separator."""
_ASCII_BY_FULL_WIDTH = str.maketrans({chr(ord(character) + 0xFEE0): character for character in "0123456789+-.,"})
"""East Asian input methods type the full-width forms."""
_ACCOUNTING_PATTERN = re.compile(r"\([0-9]+[.,][0-9]+\)|[0-9]+[.,][0-9]+-")
"""A spreadsheet's formats for a negative number. Without a fraction, such a cell is more likely a label or a grade."""


def _compile_number_pattern(decimal_separator: str, group_separator: str) -> re.Pattern[str]:
    grouped_integer = f"[1-9][0-9]{{0,2}}([{group_separator}{_GROUP_SEPARATORS}][0-9]{{3}})+"
    fraction = f"[{decimal_separator}][0-9]+"
    return re.compile(f"{_SIGN}(({grouped_integer}|[0-9]+)({fraction})?|{fraction})([eE][-+]?[0-9]+)?")


_PATTERNS_BY_DECIMAL_SEPARATOR = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}


def normalize_numbers(rows: NumberedRows, delimiter: str, file_name: str) -> NumberedRows:
    """Return `rows` with each number in the notation of `parse_number`. Other cells are unchanged.

    A cell such as 1.250 or 1,250 has two readings. The other numbers of its column decide, or else those of the file,
    or else `delimiter` if it implies that the cell's separator is the decimal one. Otherwise `InputError` is raised.
    """
    columns: dict[str, dict[int, str]] = defaultdict(dict)
    for row_number, row in rows.items():
        for heading, text in row.items():
            columns[heading][row_number] = text
    file_separators = _collect_decimal_separators(text for row in rows.values() for text in row.values())

    normalized_rows = {row_number: dict(row) for row_number, row in rows.items()}
    for heading, texts in columns.items():
        column_separators = _collect_decimal_separators(texts.values())
        other_texts = [text for text in texts.values() if not _find_decimal_separators(text)]
        is_numeric = all(map(_ACCOUNTING_PATTERN.fullmatch, other_texts))
        # Between commas, a quoted "1,2" is a list if its column has text, or if the file has decimal points.
        if delimiter == "," and (not is_numeric or ("," in column_separators and "." in file_separators)):
            continue
        for row_number, text in texts.items():
            location = f"Row {row_number} of {file_name} has {text} under {heading}"
            if is_numeric and text in other_texts:
                raise InputError(f"{location}, which may be a negative number. Write it with a leading minus or none.")
            separators = _find_decimal_separators(text)
            if len({_convert_number(text, separator) for separator in separators}) > 1:
                separators = column_separators or _infer_decimal_separators(text, delimiter, file_separators)
                if len(separators) != 1:
                    raise InputError(
                        f"{location}, whose separator may mark decimals or thousands. "
                        f"Write {text}0 or {re.sub('[.,]', '', text)}."
                    )
            if separators:
                normalized_rows[row_number][heading] = _convert_number(text, min(separators))
    return normalized_rows


def _infer_decimal_separators(text: str, delimiter: str, file_separators: set[str]) -> set[str]:
    """Return the decimal separators that are likely for `text`, which has two readings that its column does not decide.

    A spreadsheet writes semicolons where the decimal separator is the comma, and commas where it is the point. The
    other separator in `file_separators` is then no evidence, since it may belong to an identifier such as 1.2.
    """
    conventional_separator = {";": ",", ",": "."}.get(delimiter)
    if conventional_separator is None:
        return file_separators
    return {conventional_separator} & (file_separators | set(text))


def _find_decimal_separators(text: str) -> set[str]:
    """Return the decimal separators under which `text` is a number."""
    ascii_text = text.translate(_ASCII_BY_FULL_WIDTH)
    return {separator for separator, pattern in _PATTERNS_BY_DECIMAL_SEPARATOR.items() if pattern.fullmatch(ascii_text)}


def _collect_decimal_separators(texts: Iterable[str]) -> set[str]:
    """Return the decimal separators of those `texts` that are a number under only one."""
    return {min(separators) for separators in map(_find_decimal_separators, texts) if len(separators) == 1}


def _convert_number(text: str, decimal_separator: str) -> str:
    group_separators = ".,".replace(decimal_separator, "") + _GROUP_SEPARATORS
    return text.translate(_ASCII_BY_FULL_WIDTH).translate(str.maketrans(decimal_separator, ".", group_separators))
