"""`vesselwall batch`: segments many stacks with one preset, and aggregates their measurements."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from app.cli.command import Command
from app.cli.setting_arguments import add_search_arguments, build_settings
from app.cli.stack_arguments import add_reading_arguments
from app.cli.terminal import print_error, print_message
from core.domain.stack import check_calibration
from core.utils.errors import InputError, VesselWallError
from core.utils.formatting import format_count

if TYPE_CHECKING:
    from core.batch.item import BatchItem
    from core.batch.output_directory import BatchOutputDirectory
    from core.batch.preset import Preset


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "stacks",
        type=Path,
        nargs="*",
        metavar="STACK",
        help="files, or folders of them. With none, only the table is renewed",
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="run again to skip what is done"
    )
    parser.add_argument(
        "--preset", type=Path, metavar="PROJECT.h5", help="use its settings, model, channels and z factor"
    )
    parser.add_argument(
        "--columns", type=Path, metavar="F.csv", help="your own columns for the table, with a row for each stack"
    )
    parser.add_argument(
        "--track", action="store_true", help="the stacks are one series: start each from the one before"
    )
    parser.add_argument(
        "--interval", type=float, metavar="SECONDS", help="between the stacks of a series, instead of the file's"
    )
    parser.add_argument(
        "--workers", type=int, metavar="N", help="processes (default: as many as cores and memory allow)"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask cluster instead of local processes")
    add_reading_arguments(parser, accepts_channel_names=True)
    add_search_arguments(parser)
    parser.add_argument("--overwrite", action="store_true", help="do every stack again, which discards its corrections")


def _run_batch(arguments: Namespace) -> None:
    from core.batch.aggregation import CONTACT_SHEET_FILE_NAME, TABLE_FILE_NAME, aggregate_results
    from core.batch.metadata_file import load_metadata_table, read_metadata_table, save_metadata_table
    from core.batch.output_directory import BatchOutputDirectory

    output_directory = BatchOutputDirectory(arguments.output.absolute())
    preset = _build_preset(arguments)
    # An invalid table is reported before any stack is segmented.
    metadata_table = load_metadata_table(output_directory)
    if arguments.columns:
        metadata_table = metadata_table.merge(read_metadata_table(arguments.columns))
    items = _plan_items(arguments, output_directory)

    failed_count = _run_items(items, preset, output_directory, arguments)

    with output_directory.lock(blocking=True):
        if arguments.columns and metadata_table != load_metadata_table(output_directory):
            save_metadata_table(output_directory, metadata_table)
        results = aggregate_results(output_directory)
    warnings = results.warnings
    if warning_count := sum(results.warning_counts.values()):
        warnings = [*warnings, f"The column named warnings holds {format_count(warning_count, 'warning')}."]
    print_message(*warnings, f"Wrote {TABLE_FILE_NAME} and {CONTACT_SHEET_FILE_NAME} to {output_directory.path}")
    if failed_count:
        raise VesselWallError(f"{failed_count} of {format_count(len(items), 'stack')} failed.")


def _build_preset(arguments: Namespace) -> Preset:
    """Return the preset of `--preset`, or the default one, with each flag that is given overriding it."""
    from core.batch.preset import Preset
    from core.io.checkpoint_file import load_checkpoint
    from core.io.project_file import load_without_pixels

    preset = Preset()
    if arguments.preset:
        project = load_without_pixels(arguments.preset)
        preset = Preset.from_config(project.stack, project.latest_config, arguments.preset)
    checkpoint = load_checkpoint(arguments.model) if arguments.model else preset.checkpoint
    default_method = checkpoint.method if checkpoint else preset.settings.method
    method = arguments.method or default_method
    if checkpoint and checkpoint.method != method:
        raise InputError(f"The model is for the method {checkpoint.method}, not {method}.")
    check_calibration(arguments.voxel_size or (None, None, None), arguments.z_factor)
    return replace(
        preset.with_refraction(arguments.z_factor, arguments.sample_medium),
        settings=build_settings(arguments, preset.settings.with_method(method)),
        checkpoint=checkpoint,
        channels=(arguments.channel,) if arguments.channel else preset.channels,
        outer_channels=(arguments.outer_channel,) if arguments.outer_channel else preset.outer_channels,
        voxel_size_um=arguments.voxel_size,
    )


def _plan_items(arguments: Namespace, output_directory: BatchOutputDirectory) -> list[BatchItem]:
    """Return an item per stack. Raise `InputError`, before anything is written, if the batch can achieve nothing."""
    from core.batch.planning import BatchInputs, plan_batch

    inputs = BatchInputs(
        arguments.stacks, arguments.series, arguments.time, arguments.axes, arguments.track, arguments.interval
    )
    items = plan_batch(inputs, output_directory)
    if not items and (arguments.stacks or not output_directory.list_project_names()):
        raise InputError("There is no stack to work on. Name files, or a folder that holds some.")
    if len(items) == 1 and items[0].error_message and not output_directory.list_project_names():
        raise InputError(items[0].error_message)
    return items


def _run_items(
    items: list[BatchItem], preset: Preset, output_directory: BatchOutputDirectory, arguments: Namespace
) -> int:
    """Print the outcome of each of `items` as it completes, and return the number that failed."""
    from core.batch.execution import run_batch
    from core.batch.item import OutcomeState

    outcomes = run_batch(
        items,
        preset,
        output_directory,
        overwrite=arguments.overwrite,
        worker_count=arguments.workers,
        scheduler_address=arguments.scheduler,
    )
    failed_count = 0
    for outcome in outcomes:
        if outcome.state is OutcomeState.FAILED:
            failed_count += 1
        line = f"{outcome.name}: {outcome.state}. {outcome.error_message}".strip()
        if outcome.error_message:
            print_error(f"{line}\n{outcome.traceback}".strip())
        elif outcome.warnings:
            print_message(f"{line} {format_count(len(outcome.warnings), 'warning')}: {' '.join(outcome.warnings)}")
        else:
            print_message(line)
    return failed_count


COMMAND = Command(
    name="batch",
    summary="find the walls of many stacks, and tabulate them",
    add_arguments=_add_arguments,
    run=_run_batch,
)
