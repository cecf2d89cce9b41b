"""Naming the projects of new stacks, and the sequences."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, groupby

from core.batch.item import BatchItem
from core.batch.output_directory import BatchOutputDirectory

_TIME_SUFFIX = re.compile(r"-t\d+$")


def assign_names(
    items: Sequence[BatchItem],
    matched_names: Sequence[str | None],
    reserved_names: Sequence[str],
    output_directory: BatchOutputDirectory,
) -> list[BatchItem]:
    """Return `items` with their `matched_names`, or else with names that are not in use or in `reserved_names`.

    If a name is taken, that of the stack's directory is prefixed to it. The time points of a series share the prefix.
    """
    used_names = {name.casefold() for name in (*reserved_names, *filter(None, matched_names))}
    used_names |= {path.stem.casefold() for path in output_directory.path.glob("*.h5")}
    named_items = []
    pairs = zip(items, matched_names, strict=True)
    for _, group in groupby(pairs, lambda pair: (pair[0].source.path, pair[0].source.series)):
        series_pairs = list(group)
        series_name = _choose_series_name(series_pairs, used_names)
        for item, matched_name in series_pairs:
            suffix = f"-t{item.source.time}" if item.source.time else ""
            name = matched_name or _find_unused_name(item, series_name + suffix, used_names)
            used_names.add(name.casefold())
            named_items.append(replace(item, name=name, sequence_name=series_name if item.sequence_name else ""))
    return [
        replace(item, sequence_name=named_items[0].name) if item.is_in_single_sequence else item for item in named_items
    ]


def _choose_series_name(pairs: Sequence[tuple[BatchItem, str | None]], used_names: set[str]) -> str:
    """Return the stem that the items of one series share, which they have with their matched names in `pairs`."""
    item, _ = pairs[0]
    if not item.source.time:
        return item.name
    for _, matched_name in pairs:
        if matched_name and _TIME_SUFFIX.search(matched_name):
            return _TIME_SUFFIX.sub("", matched_name)
    used_series_names = {_TIME_SUFFIX.sub("", name) for name in used_names if _TIME_SUFFIX.search(name)}
    return _find_unused_name(item, _TIME_SUFFIX.sub("", item.name), used_series_names)


def _find_unused_name(item: BatchItem, name: str, used_names: set[str]) -> str:
    candidates = (prefix + name for prefix in _iter_name_prefixes(item.source.path.parent.name.lstrip(".")))
    return next(candidate for candidate in candidates if candidate.casefold() not in used_names)


def _iter_name_prefixes(directory_name: str) -> Iterator[str]:
    yield ""
    yield f"{directory_name}-"
    for number in count(2):
        yield f"{directory_name}-{number}-"
