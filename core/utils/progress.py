"""Progress reporting and cancellation for long operations."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingStage:
    """A stage that trains a network, with the network's current loss."""

    name: str
    loss: float

    def __str__(self) -> str:
        return self.name


type Stage = str | TrainingStage
type Progress = Callable[[float, Stage], None]
"""Called with the completed fraction, from 0 to 1, and the current stage. It may raise `CancelledError`."""


def ignore_progress(fraction: float, stage: Stage) -> None:
    """Discard a progress report."""


def scale_progress(progress: Progress, start: float, end: float) -> Progress:
    """Return a callback that maps a subtask's fractions, 0 to 1, onto `start` to `end` of `progress`."""
    return lambda fraction, stage: progress(start + fraction * (end - start), stage)
