"""Segmenting one stack of a batch. This module imports torch, so only a worker process imports it."""

from pathlib import Path

from core.batch.item import BatchItem
from core.batch.location import create_location
from core.batch.output_directory import BatchOutputDirectory
from core.batch.preset import Preset
from core.batch.project_summary import ProjectSummary, load_project_summary
from core.batch.run_inputs import describe_run
from core.batch.stack_record import StackRecord, save_record
from core.domain.project import Project
from core.io.atomic import FileSignature
from core.io.project_file import load_without_pixels, save_project
from core.io.stack_file import read_stack
from core.segmentation.pipeline import propagate_segment, segment_project


def process_stack(
    item: BatchItem,
    preset: Preset,
    output_directory: BatchOutputDirectory,
    previous_project_path: Path | None,
    replaced_signature: FileSignature | None,
) -> ProjectSummary:
    """Segment `item`, write its project, its summary and its record to `output_directory`, and return the summary.

    `previous_project_path` is the project of the preceding step of the item's sequence. The search continues its
    segment with the lowest id. An existing project is kept if it no longer has `replaced_signature`, because the user
    has corrected it in the meantime.
    """
    stack, config = preset.apply(read_stack(item.source))
    previous_segments = load_without_pixels(previous_project_path).segments if previous_project_path else ()
    if previous_segments:
        project = propagate_segment(Project(stack), config, previous_segments[0])
    else:
        project = segment_project(Project(stack), config)
    save_project(project, output_directory.get_project_path(item.name), expected_signature=replaced_signature)
    summary = load_project_summary(output_directory, item.name, stack.image)
    record = StackRecord(
        location=create_location(item.source, output_directory),
        pixels_sha256=summary["pixels_sha256"],
        source_signature=item.source_signature,
        stack_name=summary["stack_name"],
        run=describe_run(item, preset, len(stack.image)),
        result_sha256=summary["result_sha256"],
    )
    save_record(output_directory, item.name, record)
    return summary
