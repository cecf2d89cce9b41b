"""Printing results as Markdown tables, in the form that the manual has them."""

from collections.abc import Mapping


def print_header(*column_names: str) -> None:
    print_row(*column_names)
    print("|---" * len(column_names) + "|")


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_table(title: str, cells_by_row: Mapping[str, Mapping[str, str]]) -> None:
    """Print `cells_by_row[row name][column name]`, with `title` above the row names. A missing cell is left empty."""
    column_names = dict.fromkeys(name for cells in cells_by_row.values() for name in cells)
    print()
    print_header(title, *column_names)
    for row_name, cells in cells_by_row.items():
        print_row(row_name, *(cells.get(name, "") for name in column_names))
