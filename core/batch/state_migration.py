"""Converting the state files of version 0.2.0, which hold absolute paths, to records."""

import re
from pathlib import Path

from core.batch.location import create_location, remove_directories
from core.batch.output_directory import BatchOutputDirectory
from core.batch.stack_record import StackRecord, load_records, save_record
from core.domain.stack import StackSource

_FAILURES_KEY = "problems"
_SUMMARY_KEY_SUFFIX = ".digest"


def migrate_state(output_directory: BatchOutputDirectory) -> None:
    """Keep the failures and the names of deleted projects. An existing project gets its record when it is matched."""
    records: dict[str, StackRecord] = {}
    summaries = output_directory.read_states(_SUMMARY_KEY_SUFFIX)
    for name, summary in summaries.items():
        if "path" in summary and not output_directory.get_project_path(name).exists():
            source = _parse_source(name, Path(summary["path"]))
            records[name] = StackRecord(location=create_location(source, output_directory), pixels_sha256="")
    for name, (message, stack_path) in output_directory.read_state(_FAILURES_KEY).items():
        source = _parse_source(name, Path(stack_path))
        record = records.setdefault(name, StackRecord(location=create_location(source, output_directory)))
        record["problem"] = remove_directories(message, source.path, output_directory.state_directory)

    for name in records.keys() - load_records(output_directory).keys():
        save_record(output_directory, name, records[name])
    output_directory.delete_state(_FAILURES_KEY)
    for name in summaries:
        output_directory.delete_state(name + _SUMMARY_KEY_SUFFIX)


def _parse_source(name: str, path: Path) -> StackSource:
    """Return the source of the project `name`, which ends in the series and the time point if `path` has several."""
    match = re.search(r"(?:-s(\d+))?(?:-t(\d+))?$", name.rpartition(path.name.partition(".")[0] or name)[2])
    assert match
    series, time = (int(number) if number else None for number in match.groups())
    return StackSource(path, series, time)
