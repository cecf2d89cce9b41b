"""What a batch knows of the stack behind each project name.

A record outlives its project, so that the name, and the user's columns with it, never pass to another stack.
"""

from typing import NotRequired, TypedDict

from core.batch.location import StackLocation
from core.batch.output_directory import BatchOutputDirectory
from core.batch.run_inputs import RunRecord

_KEY_SUFFIX = ".record"


class StackRecord(TypedDict):
    location: StackLocation
    """Where the stack was last seen."""
    pixels_sha256: NotRequired[str]
    """Missing if the stack has never had a project, and empty if the hash is unknown."""
    source_signature: NotRequired[str]
    """A cache: while the stack's files have this signature, they need not be read to know `pixels_sha256`."""
    stack_name: NotRequired[str]
    """The `Stack.name` in the project, which recognizes it after cropping."""
    run: NotRequired[RunRecord]
    result_sha256: NotRequired[str]
    """The `hash_result` of the project as the batch wrote it. Empty if it was corrected before it had a record."""
    problem: NotRequired[str]
    """Why the stack has no row. It mentions parameters by their names in `core`."""


def load_records(output_directory: BatchOutputDirectory) -> dict[str, StackRecord]:
    """Return the records by project name, without damaged ones."""
    records = output_directory.read_states(_KEY_SUFFIX)
    return {name: record for name, record in records.items() if "location" in record}


def save_record(output_directory: BatchOutputDirectory, name: str, record: StackRecord) -> None:
    """Store `record` for the project `name`, unless it is stored already."""
    if output_directory.read_state(name + _KEY_SUFFIX) != record:
        output_directory.write_state(name + _KEY_SUFFIX, record)


def delete_record(output_directory: BatchOutputDirectory, name: str) -> None:
    output_directory.delete_state(name + _KEY_SUFFIX)
