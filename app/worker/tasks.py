"""What the window can ask of the worker. A new task is one class here.

The window imports this module too, so each task imports the modules that need torch inside `run`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from app.system.versions import describe_libraries
from core.domain.annotations import ContourAnnotation
from core.domain.checkpoint import Checkpoint
from core.domain.edits import Edits, PointConstraint
from core.domain.methods import METHODS
from core.domain.run import RunConfig
from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.segmentation.inspection import Inspection
from core.utils.arrays import Floats
from core.utils.progress import Progress
from core.utils.stage_cache import StageCache

type Annotations = tuple[ContourAnnotation, ...]


@dataclass(frozen=True)
class TaskContext:
    stack: Stack
    """Its channels are the sums that the caller's config selects, and `config` selects them in turn."""
    config: RunConfig
    progress: Progress
    on_sections: Callable[[VesselSegment], None]
    cache: StageCache
    """It lasts as long as the worker."""


class Task[R](ABC):
    @abstractmethod
    def run(self, context: TaskContext) -> R:
        """Do the work, in the worker process."""


@dataclass(frozen=True)
class FindSegment(Task[VesselSegment]):
    edits: Edits
    annotations: Annotations = ()

    def run(self, context: TaskContext) -> VesselSegment:
        from core.segmentation.pipeline import find_segment

        return find_segment(
            context.stack,
            context.config,
            context.progress,
            context.on_sections,
            edits=self.edits,
            annotations=self.annotations,
            cache=context.cache,
        )


@dataclass(frozen=True)
class AddPointConstraint(Task[tuple[VesselSegment, Annotations]]):
    segment: VesselSegment
    constraint: PointConstraint
    annotations: Annotations

    def run(self, context: TaskContext) -> tuple[VesselSegment, Annotations]:
        from core.segmentation.pipeline import add_point_constraint

        return add_point_constraint(
            context.stack, context.config, self.segment, self.constraint, self.annotations, context.on_sections
        )


@dataclass(frozen=True)
class InspectSection(Task[Inspection]):
    segment: VesselSegment
    section: int

    def run(self, context: TaskContext) -> Inspection:
        from core.segmentation.pipeline import inspect_section

        return inspect_section(context.stack, context.config, self.segment, self.section, context.progress)


@dataclass(frozen=True)
class PreviewDiffusion(Task[Floats]):
    axis: int
    index: int

    def run(self, context: TaskContext) -> Floats:
        from core.segmentation.pipeline import preview_diffusion

        return preview_diffusion(context.stack, context.config, self.axis, self.index, context.progress)


@dataclass(frozen=True)
class TrainOnAnnotations(Task[Checkpoint]):
    annotations: Annotations

    def run(self, context: TaskContext) -> Checkpoint:
        from core.validation.hold_out import train_on_annotations

        return train_on_annotations(context.stack, context.config, self.annotations, context.progress)


@dataclass(frozen=True)
class TrainOnLabels(Task[Checkpoint]):
    labels_path: Path

    def run(self, context: TaskContext) -> Checkpoint:
        from core.io.labels_file import read_ground_truth
        from core.training.labeled_stack import LabeledStack
        from core.validation.hold_out import train_and_validate

        settings = context.config.settings
        ground_truth = read_ground_truth(self.labels_path, context.stack, settings.axis)
        example = LabeledStack(context.stack, context.config.channels, ground_truth)
        return train_and_validate([example], settings, context.progress)


@dataclass(frozen=True)
class DescribeLibraries(Task[str]):
    """Return the versions of the libraries that only the worker imports."""

    def run(self, context: TaskContext) -> str:
        return describe_libraries("torch", "maxflow")


@dataclass(frozen=True)
class ImportMethods(Task[int]):
    """Import the entry points of every method, which a frozen app might lack. Return the number of methods."""

    def run(self, context: TaskContext) -> int:
        for method in METHODS.values():
            resolve_name(method.implementation)
            if method.trainer:
                resolve_name(method.trainer)
        return len(METHODS)


def preload_pipeline() -> None:
    """Import the pipeline and build the bundled networks, so that the first task starts at once."""
    import core.segmentation.pipeline  # noqa: F401
    from core.segmentation.cnn_graph_cut import preload_model

    preload_model()
