"""One stack of a batch: what is to be done with it, and how that ended."""

from dataclasses import dataclass
from enum import StrEnum

from core.domain.stack import StackSource
from core.io.stack_file import StackInfo


@dataclass(frozen=True)
class BatchItem:
    name: str
    """The stem of its project file. Until `match_projects` has assigned it, it is derived from the file's name."""
    source: StackSource
    info: StackInfo | None = None
    """None if the stack cannot be opened."""
    source_signature: str = ""
    """That of `compute_source_signature`, from before the pixels are read."""
    sequence_name: str = ""
    """The time or pressure series that it is a step of, if any. In the code, "series" is an image within a file."""
    step: int = 0
    """Its number in the sequence, from 1."""
    time_s: float | None = None
    """The time since the first step, if it is known."""
    is_in_single_sequence: bool = False
    """Whether its sequence is the whole batch, instead of the time points of its file."""
    is_whole_file_listed: bool = False
    """Whether the batch has an item for every series and time point of its file."""
    error_message: str = ""
    """Why the stack cannot be read."""


class OutcomeState(StrEnum):
    """Each value is the text that is shown to the user."""

    DONE = "done"
    SKIPPED = "done before"
    FAILED = "failed"


@dataclass(frozen=True)
class BatchOutcome:
    name: str
    """That of the `BatchItem`."""
    state: OutcomeState
    error_message: str = ""
    """Empty unless `state` is `FAILED`. Like `warnings`, it mentions parameters by their names in `core`."""
    warnings: tuple[str, ...] = ()
    """The diagnostics of its project."""
    traceback: str = ""
    """That of a failure which is a fault in the program."""
