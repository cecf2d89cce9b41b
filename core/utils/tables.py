"""Tabular data, independent of any file format."""

from collections.abc import Sequence
from math import nan
from typing import NamedTuple, Self

type Cell = str | float
type Row = dict[str, Cell]
"""Cells by column name."""


class Table(NamedTuple):
    """Column names, and rows with one cell for each column."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @classmethod
    def from_rows(cls, rows: Sequence[Row]) -> Self:
        """Return a table of all columns in `rows`, in order of first appearance. A missing cell is NaN."""
        header = list(dict.fromkeys(name for row in rows for name in row))
        return cls(header, [[row.get(name, nan) for name in header] for row in rows])
