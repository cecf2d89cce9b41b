"""Recognizing which project, or deleted project, was made of which stack: by source and pixels, never by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from core.batch.fingerprints import hash_pixels
from core.batch.item import BatchItem
from core.batch.location import (
    StackLocation,
    create_location,
    get_file_name,
    is_same_file,
    is_same_location,
    resolve_location,
)
from core.batch.output_directory import BatchOutputDirectory
from core.batch.project_index import IndexEntry, load_project_index
from core.batch.project_naming import assign_names
from core.domain.stack import Region
from core.io.stack_file import read_stack
from core.utils.errors import InputError
from core.utils.progress import Progress, ignore_progress


@dataclass(frozen=True)
class ProjectMatch:
    item: BatchItem
    """With the name of its project."""
    entry: IndexEntry | None
    """None for a stack that no batch has seen."""
    pixels_sha256: str
    """The hash of the stack's pixels if `entry` was made of them, and otherwise empty."""

    @property
    def has_current_pixels(self) -> bool:
        return bool(self.pixels_sha256 and self.entry and self.entry.summary)


@dataclass(frozen=True)
class BatchMatches:
    matches: list[ProjectMatch]
    """One per item, in order."""
    unmatched_entries: list[IndexEntry]
    superseded_entries: list[IndexEntry]
    """Those of `unmatched_entries` whose source is in the batch, but has changed or has another project."""
    forgotten_names: list[str]
    """Those whose record is only the failure of a stack that is gone. They are free again."""


class _ListedStack:
    """An item whose pixels are read only if a comparison needs them and no record has its files' signature."""

    def __init__(self, item: BatchItem, output_directory: BatchOutputDirectory, entries: Sequence[IndexEntry]) -> None:
        self.item = item
        paths = dict.fromkeys([item.source.path, *(item.info.file_paths if item.info else ())])
        self.locations = [create_location(replace(item.source, path=path), output_directory) for path in paths]
        self._entries = entries

    @cached_property
    def pixels_sha256(self) -> str:
        """Empty if the pixels cannot be read."""
        signature = self.item.source_signature
        for entry in self._entries:
            record = entry.record
            if signature and record and record.get("source_signature") == signature and self.is_at(record["location"]):
                return record["pixels_sha256"]
        return self._hash_region(None)

    def is_at(self, location: StackLocation | None) -> bool:
        return location is not None and any(is_same_location(location, own) for own in self.locations)

    def covers_location(self, location: StackLocation) -> bool:
        """Return whether this stack shows what is at `location`, which may be a series or time point that is gone."""
        if self.item.is_whole_file_listed:
            return any(is_same_file(location, own) for own in self.locations)
        return self.is_at(location)

    def is_content_of(self, entry: IndexEntry) -> bool:
        """Return whether the project of `entry` was made of this stack's pixels."""
        info = self.item.info
        record = entry.record
        summary = entry.summary
        if not info:
            return False
        if summary and summary["region"] and not (record and "run" in record):
            region = tuple((start, stop) for start, stop in summary["region"])
            has_same_name = summary["stack_name"] == self.item.source.path.name
            return has_same_name and self._hash_region(region) == summary["pixels_sha256"]
        if summary and not summary["region"] and summary["shape"][1:] != list(info.shape_zyx):
            return False
        origin = record or summary
        expected_sha256 = origin.get("pixels_sha256") if origin else None
        return bool(expected_sha256) and self.pixels_sha256 == expected_sha256

    def _hash_region(self, region: Region | None) -> str:
        # An error is reported when the stack is processed.
        try:
            stack = read_stack(self.item.source)
            return hash_pixels((stack.crop(region) if region else stack).image)
        except InputError:
            return ""


def match_projects(
    items: Sequence[BatchItem], output_directory: BatchOutputDirectory, progress: Progress = ignore_progress
) -> BatchMatches:
    """Give each of `items` the entry that was made of it, or else a name that no other stack has had.

    An entry with the source and the pixels of an item comes first, then one with its pixels, whose stack has moved,
    then one with its source, whose stack has changed. Only the summaries' cache is written.
    """
    entries = load_project_index(output_directory, progress)
    stacks = [_ListedStack(item, output_directory, entries) for item in items]
    unmatched_entries = {entry.name: entry for entry in entries if not entry.is_preset}
    matched: dict[_ListedStack, tuple[IndexEntry, str]] = {}

    def is_unchanged(stack: _ListedStack, entry: IndexEntry) -> bool:
        return stack.is_at(entry.location) and stack.is_content_of(entry)

    def is_moved(stack: _ListedStack, entry: IndexEntry) -> bool:
        return stack.is_content_of(entry) and not _is_copy(stack, entry, stacks, output_directory)

    def is_changed(stack: _ListedStack, entry: IndexEntry) -> bool:
        # The name is all that is known of a damaged project without a record.
        return stack.is_at(entry.location) if entry.location else entry.name == stack.item.name

    for is_match in (is_unchanged, is_moved, is_changed):
        pairs = []
        for index, stack in enumerate(stacks):
            if stack not in matched:
                progress(index / len(stacks), "Comparing the stacks with their projects")
                pairs += [(stack, entry) for entry in unmatched_entries.values() if is_match(stack, entry)]
        for stack, entry in sorted(pairs, key=lambda pair: _rank_pair(*pair)):
            if stack not in matched and entry.name in unmatched_entries:
                del unmatched_entries[entry.name]
                matched[stack] = (entry, "" if is_match is is_changed else stack.pixels_sha256)

    results = [matched.get(stack, (None, "")) for stack in stacks]
    forgotten_names = [name for name, entry in unmatched_entries.items() if _is_forgotten(entry, output_directory)]
    reserved_names = [entry.name for entry in entries if entry.name not in forgotten_names]
    matched_names = [entry.name if entry else None for entry, _ in results]
    named_items = assign_names(items, matched_names, reserved_names, output_directory)
    return BatchMatches(
        matches=[ProjectMatch(item, *result) for item, result in zip(named_items, results, strict=True)],
        unmatched_entries=list(unmatched_entries.values()),
        superseded_entries=list(_iter_superseded_entries(list(unmatched_entries.values()), stacks)),
        forgotten_names=forgotten_names,
    )


def _is_forgotten(entry: IndexEntry, output_directory: BatchOutputDirectory) -> bool:
    """Return whether `entry` is only the failure of a stack that is not known to exist."""
    if entry.has_project or not entry.record or "pixels_sha256" in entry.record:
        return False
    path = resolve_location(entry.record["location"], output_directory)
    return not (path and path.exists())


def _is_copy(
    stack: _ListedStack, entry: IndexEntry, stacks: Sequence[_ListedStack], output_directory: BatchOutputDirectory
) -> bool:
    """Return whether the file of `entry` still exists outside the batch, under another name than that of `stack`."""
    location = entry.location
    assert location
    if get_file_name(location) == stack.item.source.path.name or any(
        other.covers_location(location) for other in stacks
    ):
        return False
    path = resolve_location(location, output_directory)
    return bool(path and path.exists())


def _rank_pair(stack: _ListedStack, entry: IndexEntry) -> tuple[object, ...]:
    """Prefer the project that has a row. Among stacks with equal pixels, prefer the most similar source."""
    own_location = stack.locations[0]
    location = entry.location or own_location
    own_parts, parts = (PurePosixPath(each["path"]).parts[::-1] for each in (own_location, location))
    return (
        not entry.has_project,
        bool(entry.original_name),
        bool(entry.problem),
        not entry.record,
        not entry.is_corrected,
        (own_location["series"], own_location["time"]) != (location["series"], location["time"]),
        [own_part != part for own_part, part in zip(own_parts, parts, strict=False)],
    )


def _iter_superseded_entries(entries: Sequence[IndexEntry], stacks: Sequence[_ListedStack]) -> Iterator[IndexEntry]:
    for entry in entries:
        if not (entry.summary and entry.location):
            continue
        covering_stacks = [
            stack for stack in stacks if stack.covers_location(entry.location) and stack.item.source.path.exists()
        ]
        # The index already excludes a duplicate, and a cropped project may hold another vessel of the same stack.
        is_exempt = entry.original_name or entry.summary["region"]
        if covering_stacks and not (is_exempt and any(stack.is_content_of(entry) for stack in covering_stacks)):
            yield entry
