"""`vesselwall segment`: finds one vessel in a stack, and saves it in a new or an existing project."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from app.cli.command import Command
from app.cli.overwrite import add_overwrite_argument, check_overwrite
from app.cli.setting_arguments import add_search_arguments, build_settings
from app.cli.stack_arguments import OUTER_CHANNEL_HELP, add_stack_arguments, read_calibrated_stack
from app.cli.terminal import print_message
from app.cli.value_types import parse_channel_numbers, parse_region_argument
from core.domain.stack import Stack
from core.utils.errors import OutputError
from core.utils.imports import suspend_garbage_collection

if TYPE_CHECKING:
    from core.domain.project import Project
    from core.domain.run import RunConfig


def _add_arguments(parser: ArgumentParser) -> None:
    add_stack_arguments(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="PROJECT.h5", help="the project to write")
    parser.add_argument("--outer-channel", type=parse_channel_numbers, metavar="N", help=OUTER_CHANNEL_HELP)
    parser.add_argument(
        "--crop", type=parse_region_argument, metavar="Z0:Z1,Y0:Y1,X0:X1", help="read only these voxels, counted from 0"
    )
    add_search_arguments(parser)
    parser.add_argument("--add", action="store_true", help="add this vessel to an existing project of the same stack")
    add_overwrite_argument(parser)


def _run_segment(arguments: Namespace) -> None:
    from core.io.atomic import get_file_signature
    from core.io.project_file import save_project
    from core.io.project_image import compress_in_background

    output_path: Path = arguments.output
    # Saving fails if another process changes the project between now and then.
    file_signature = get_file_signature(output_path) if arguments.add else None
    _validate_output_path(arguments)
    stack, config = _read_inputs(arguments)
    project = _load_or_create_project(stack, arguments)
    segment_id = project.network.next_segment_id

    # The image is compressed while torch is imported and the search runs.
    with compress_in_background(project.stack.image) as compressed_planes:
        with suspend_garbage_collection():
            from core.export.messages import format_summary
            from core.segmentation.pipeline import segment_project

        project = segment_project(project, config)
        save_project(project, output_path, expected_signature=file_signature, compressed_planes=compressed_planes)

    print_message(format_summary(project.get_segment(segment_id), project.stack))
    print_message(f"Saved {output_path}")


def _validate_output_path(arguments: Namespace) -> None:
    from core.io.project_file import PROJECT_SUFFIXES

    output_path: Path = arguments.output
    if output_path.suffix.lower() not in PROJECT_SUFFIXES:
        raise OutputError(f"A project's name must end in .h5, and {output_path.name} does not.")
    if output_path.resolve() == arguments.stack.resolve():
        raise OutputError(f"{output_path.name} is the stack itself. Choose another name for the project.")
    if not arguments.add:
        check_overwrite(output_path, arguments)


def _read_inputs(arguments: Namespace) -> tuple[Stack, RunConfig]:
    """Return the stack and a valid configuration for it. Without `--method`, the checkpoint selects the method."""
    from core.domain.run import RunConfig
    from core.io.checkpoint_file import load_checkpoint

    checkpoint = load_checkpoint(arguments.model) if arguments.model else None
    if checkpoint and not arguments.method:
        arguments.method = checkpoint.method
    settings = build_settings(arguments)
    stack, channels = read_calibrated_stack(arguments.stack, arguments)
    config = RunConfig(settings, channels, checkpoint)
    config.validate(stack)
    return stack, config


def _load_or_create_project(stack: Stack, arguments: Namespace) -> Project:
    """Return the project that `--add` extends if it exists, and otherwise an empty project of `stack`."""
    from core.domain.project import Project
    from core.io.project_file import load_project

    if not (arguments.add and arguments.output.exists()):
        return Project(stack)
    project = load_project(arguments.output)
    project.check_same_stack(stack)
    return replace(project, stack=stack)


COMMAND = Command(
    name="segment", summary="find the walls and save a project", add_arguments=_add_arguments, run=_run_segment
)
