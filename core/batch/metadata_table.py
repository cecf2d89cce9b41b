"""The user's additional columns, such as animal, group and pressure, and which of their rows describe which project."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

from core.utils.tables import Row

NAME_COLUMN = "stack"
"""The column that identifies a row, in the metadata table and in the batch's tables."""
_DEFAULT_COLUMN_NAMES = ("animal", "group", "pressure")
_NUMBER_PATTERN = re.compile(
    r"(?![0-9]+E[0-9])[-+\N{MINUS SIGN}]?((0|[1-9][0-9]{0,6})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?"
)
"""It excludes text such as 007 and 12E3, which is more likely an identifier."""
_TWO_PART_IDENTIFIER_PATTERN = re.compile(r"[1-9][0-9]*\.[1-9][0-9]*")
"""Such as 1.10, for the tenth animal of the first cage."""
_SUFFIX_PATTERN = re.compile(r"(\.ome)?\.[a-z]\w*$", re.IGNORECASE)

type _TextRows = dict[str, dict[str, str]]
"""The cells by key, and then by column name."""


class ProjectOrigin(NamedTuple):
    stack_path: Path
    sequence_name: str


class _MatchLevel(IntEnum):
    """What the key of a row names, from the most specific to the least."""

    PROJECT = 0
    SEQUENCE = 1
    FILE = 2


def parse_number(text: str) -> float | None:
    """Return the value of `text` if it is a number that a table's 7 significant digits preserve, and otherwise None."""
    if not _NUMBER_PATTERN.fullmatch(text):
        return None
    value = float(text.replace("\N{MINUS SIGN}", "-"))
    return value if float(f"{value:.7g}") == value else None


@dataclass(frozen=True)
class MetadataTable:
    """Cells are stored as the user typed them. `core.batch.metadata_file` reads and writes the table."""

    column_names: tuple[str, ...] = _DEFAULT_COLUMN_NAMES
    """Without `NAME_COLUMN`."""
    rows: _TextRows = field(default_factory=dict)
    """A key names a project, a sequence or a file."""
    source_id: str = field(default="", compare=False)
    """Identifies the user's file that the table was read from. It is empty for any other table."""
    imported_rows: dict[str, _TextRows] = field(default_factory=dict)
    """By `source_id`, the rows of each file as they were when it was last merged into this table."""

    @cached_property
    def used_column_names(self) -> list[str]:
        """The columns in which at least one cell is not empty."""
        return [name for name in self.column_names if any(row.get(name) for row in self.rows.values())]

    def merge(self, other: MetadataTable) -> MetadataTable:
        """Return the cells of both tables, without empty rows. `other` takes precedence, and determines the order.

        A cell of `other` also replaces the one under another spelling of its key, such as a.tif for a. If `other` is
        a user's file, its empty cells do so too, and the unedited cells of that file's previous version are removed.
        """
        previous_rows = self.imported_rows.get(other.source_id, {})
        other_keys_by_stem = defaultdict(list)
        for key in other.rows:
            other_keys_by_stem[_get_stem(key)].append(key)

        rows = {}
        for key in other.rows | self.rows:
            previous_cells = previous_rows.get(key, {})
            row = {name: text for name, text in self.rows.get(key, {}).items() if text != previous_cells.get(name)}
            for other_key in other_keys_by_stem[_get_stem(key)]:
                if _is_same_key(key, other_key):
                    row |= dict.fromkeys(other.column_names if other.source_id else other.rows[other_key], "")
            row |= other.rows.get(key, {})
            if any(row.values()):
                rows[key] = {name: text for name, text in row.items() if text}

        remaining_names = MetadataTable(self.column_names, rows).used_column_names
        column_names = tuple(dict.fromkeys((*other.column_names, *remaining_names)))
        imported_rows = self.imported_rows | ({other.source_id: other.rows} if other.source_id else {})
        return MetadataTable(column_names, rows, imported_rows=imported_rows)

    def match_projects(self, origins: Mapping[str, ProjectOrigin]) -> dict[str, list[str]]:
        """Return, for each project name in `origins`, the keys of the rows that describe it, most specific first.

        A key names a project, or else a sequence, or else a file. A key that fits two different files matches nothing.
        """
        candidates_by_alias: dict[str, list[tuple[_MatchLevel, str]]] = defaultdict(list)
        for name, origin in origins.items():
            for level, alias in _iter_aliases(name, origin):
                candidates_by_alias[_normalize_name(alias)].append((level, name))

        matches_by_name: dict[str, list[tuple[_MatchLevel, str]]] = {name: [] for name in origins}
        for key in self.rows:
            candidates = candidates_by_alias.get(_normalize_name(key))
            if not candidates:
                continue
            best_level = min(level for level, _ in candidates)
            names = {name for level, name in candidates if level is best_level}
            stack_paths = {origins[name].stack_path for name in names}
            if best_level is _MatchLevel.FILE and len(stack_paths) > 1:
                continue
            for name in names:
                matches_by_name[name].append((best_level, key))
        return {name: [key for _, key in sorted(matches)] for name, matches in matches_by_name.items()}

    def describe_conflicts(self, keys_by_project: Mapping[str, Sequence[str]]) -> list[str]:
        """Return a sentence for each column in which two rows give a project different values.

        `keys_by_project` is the result of `match_projects`. A row that overrides a more general one, which describes
        the same projects and others, is no conflict.
        """
        projects_by_key = defaultdict(set)
        for project_name, keys in keys_by_project.items():
            for key in keys:
                projects_by_key[key].add(project_name)

        messages = []
        for keys, column_name in product(keys_by_project.values(), self.column_names):
            texts = {key: text for key in keys if (text := self.rows[key].get(column_name))}
            for key, other_key in combinations(texts, 2):
                numbers = self._numbers_by_column[column_name]
                values = {numbers.get(text, text) for text in (texts[key], texts[other_key])}
                if len(values) > 1 and not projects_by_key[key] < projects_by_key[other_key]:
                    messages.append(
                        f"The rows {key} and {other_key} conflict in {column_name}: "
                        f"{texts[key]} takes precedence over {texts[other_key]}."
                    )
        return list(dict.fromkeys(messages))

    def get_text_cells(self, keys: Sequence[str]) -> dict[str, str]:
        """Return the non-empty cells of the rows `keys`, by column name. An earlier key takes precedence."""
        cells: dict[str, str] = {}
        for key in reversed(keys):
            cells |= {name: text for name, text in self.rows.get(key, {}).items() if text}
        return cells

    def get_typed_cells(self, keys: Sequence[str]) -> Row:
        """Return `get_text_cells` with an entry for every used column, and with numbers as floats."""
        text_cells = self.get_text_cells(keys)
        row: Row = {}
        for name in self.used_column_names:
            text = text_cells.get(name, "")
            row[name] = self._numbers_by_column[name].get(text, text)
        return row

    @cached_property
    def _numbers_by_column(self) -> dict[str, dict[str, float]]:
        """By column name, the value of each text that is a number.

        A column in which two possible identifiers have the same value, such as 1.1 and 1.10, has no numbers.
        """
        numbers_by_column = {}
        for name in self.column_names:
            numbers = {}
            for text in {row.get(name, "") for row in self.rows.values()}:
                value = parse_number(text)
                if value is not None:
                    numbers[text] = value
            values = [value for text, value in numbers.items() if _TWO_PART_IDENTIFIER_PATTERN.fullmatch(text)]
            has_distinct_values = len(set(values)) == len(values)
            numbers_by_column[name] = numbers if has_distinct_values else {}
        return numbers_by_column


def _iter_aliases(project_name: str, origin: ProjectOrigin) -> Iterator[tuple[_MatchLevel, str]]:
    """Yield each key by which a row may refer to a project. A file's path may lack leading parts and its suffix."""
    yield _MatchLevel.PROJECT, project_name
    yield _MatchLevel.PROJECT, f"{project_name}.h5"
    yield _MatchLevel.SEQUENCE, origin.sequence_name
    parts = origin.stack_path.parts
    relative_paths = ["/".join(parts[-depth:]) for depth in range(1, len(parts))]
    for path in (*relative_paths, origin.stack_path.as_posix()):
        yield _MatchLevel.FILE, path
        yield _MatchLevel.FILE, _SUFFIX_PATTERN.sub("", path)


def _is_same_key(key: str, other_key: str) -> bool:
    """Return whether the keys differ at most in case, in path separators, and in a file suffix that one lacks."""
    short_name, long_name = sorted(map(_normalize_name, (key, other_key)), key=len)
    return short_name in (long_name, _get_stem(long_name))


def _get_stem(key: str) -> str:
    """Return the normalized `key` without its file suffix. The .5 of m1.5 is not one."""
    return _SUFFIX_PATTERN.sub("", _normalize_name(key))


def _normalize_name(name: str) -> str:
    # macOS stores the accented characters of a file name decomposed. NFKC also folds no-break and full-width forms.
    return unicodedata.normalize("NFKC", name).casefold().replace("\\", "/")
