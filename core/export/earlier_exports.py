"""Recognizing the files of an earlier export, of any release, by their content. All other files are the user's."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Concatenate

type FileTest = Callable[[Path], bool]


def reject_unreadable[**P](test: Callable[Concatenate[Path, P], bool]) -> Callable[Concatenate[Path, P], bool]:
    """Make `test` return False for a path that is not a regular file, or whose content it cannot parse."""

    @wraps(test)
    def test_file(path: Path, /, *args: P.args, **kwargs: P.kwargs) -> bool:
        # A file of another program can raise any exception type in a parser.
        with suppress(Exception):
            return path.is_file() and test(path, *args, **kwargs)
        return False

    return test_file


def find_earlier_exports(directory: Path, name_pattern: str, is_earlier_export: FileTest) -> list[Path]:
    """Return the files in `directory` that match the regular expression `name_pattern` and pass the test."""
    paths = [path for path in sorted(directory.glob("*")) if re.fullmatch(name_pattern, path.name)]
    return list(filter(is_earlier_export, paths))


def iter_csv_rows(path: Path) -> Iterator[Sequence[str]]:
    """Yield the rows of the CSV file `path`, including its header. It may start with a byte-order mark."""
    with path.open(newline="", encoding="utf-8-sig") as file:
        yield from csv.reader(file)
