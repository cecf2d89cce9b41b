"""The projects of an output directory with their records, and which of them belong in the table. No stack is read."""

from collections import defaultdict
from dataclasses import dataclass, replace

from core.batch.location import StackLocation, is_same_location, remove_directories
from core.batch.output_directory import BatchOutputDirectory
from core.batch.project_summary import ProjectSummary, load_project_summary
from core.batch.stack_record import StackRecord, load_records
from core.io.atomic import FileSignature, get_file_signature
from core.utils.errors import InputError
from core.utils.progress import Progress


@dataclass(frozen=True)
class IndexEntry:
    """A project name that is in use: by a project file, by a record, or by both."""

    name: str
    record: StackRecord | None = None
    """None if no batch has matched the project to a stack yet."""
    summary: ProjectSummary | None = None
    """None if there is no project file, or if it cannot be read."""
    signature: FileSignature | None = None
    """That of the project file before it was read, or None if there is none."""
    error_message: str = ""
    """Why the project file cannot be read."""
    original_name: str = ""
    """The project that this one duplicates, if any."""

    @property
    def has_project(self) -> bool:
        return bool(self.summary or self.error_message)

    @property
    def is_preset(self) -> bool:
        """Whether the project has no segment and is not the batch's own, so that it stands for no stack."""
        return bool(self.summary and not self.summary["rows"] and not self.record)

    @property
    def location(self) -> StackLocation | None:
        origin = self.record or self.summary
        return origin["location"] if origin else None

    @property
    def is_corrected(self) -> bool:
        if not self.summary:
            return False
        if self.record and "run" in self.record:
            return self.summary["result_sha256"] != self.record.get("result_sha256")
        return self.summary["has_edits"]

    @property
    def problem(self) -> str:
        """Why the name has no row. Empty if it has one, or if its project was merely deleted."""
        if self.original_name:
            return f"It holds the same stack as {self.original_name}.h5. Delete the one that should not count."
        return self.error_message or (self.record.get("problem", "") if self.record else "")


def load_project_index(output_directory: BatchOutputDirectory, progress: Progress) -> list[IndexEntry]:
    """Return an entry per project in natural order, then one per record whose project does not exist."""
    records = load_records(output_directory)
    names = output_directory.list_project_names()
    orphaned_records = {name: records[name] for name in sorted(records.keys() - names)}
    entries = []
    for index, name in enumerate(names):
        progress(index / len(names), "Reading the projects")
        path = output_directory.get_project_path(name)
        signature = get_file_signature(path)
        try:
            summary = load_project_summary(output_directory, name)
        except InputError as error:
            message = remove_directories(str(error), path)
            entries.append(IndexEntry(name, records.get(name), None, signature, message))
            continue
        record = records.get(name)
        entries.append(IndexEntry(name, record if _describes_project(record, summary) else None, summary, signature))

    entries = [_inherit_record(entry, orphaned_records) for entry in _mark_duplicates(entries)]
    return entries + [IndexEntry(name, record) for name, record in orphaned_records.items()]


def _describes_project(record: StackRecord | None, summary: ProjectSummary) -> bool:
    """Return whether `record` was made for this project, and not for another that had its name."""
    if not record or record.get("stack_name") != summary["stack_name"]:
        return False
    return bool(summary["region"]) or record.get("pixels_sha256") == summary["pixels_sha256"]


def _inherit_record(entry: IndexEntry, orphaned_records: dict[str, StackRecord]) -> IndexEntry:
    """Give a project that the user has renamed the record of its former name."""
    if entry.record or entry.is_preset or not entry.summary or entry.summary["region"]:
        return entry
    records = [record for record in orphaned_records.values() if _describes_project(record, entry.summary)]
    location = entry.summary["location"]
    record = max(records, key=lambda record: is_same_location(record["location"], location), default=None)
    return replace(entry, record=record)


def _mark_duplicates(entries: list[IndexEntry]) -> list[IndexEntry]:
    """Set the `original_name` of each project without a record that has the pixels and the source of another.

    The original is the project with a record, or else a corrected one, or else the oldest.
    """
    original_names = {}
    originals_by_pixels: dict[str, list[tuple[str, StackLocation]]] = defaultdict(list)
    for entry in sorted(entries, key=_rank_as_original):
        if entry.is_preset or not (entry.summary and entry.location):
            continue
        originals = originals_by_pixels[entry.summary["pixels_sha256"]]
        names = [name for name, location in originals if is_same_location(location, entry.location)]
        if names and not entry.record:
            original_names[entry.name] = names[0]
        else:
            originals += [(entry.name, entry.location), (entry.name, entry.summary["location"])]
    return [replace(entry, original_name=original_names.get(entry.name, "")) for entry in entries]


def _rank_as_original(entry: IndexEntry) -> tuple[object, ...]:
    modification_time_ns = entry.signature[0] if entry.signature else 0
    return not entry.record, bool(entry.problem), not entry.is_corrected, modification_time_ns, len(entry.name)
