"""`vesselwall train`: trains a checkpoint on labeled stacks, and validates it on held-out sections."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from app.cli.command import Command
from app.cli.overwrite import add_overwrite_argument, check_overwrite
from app.cli.setting_arguments import add_setting_arguments, build_settings
from app.cli.stack_arguments import add_pair_arguments, read_labeled_stacks
from app.cli.terminal import create_progress_printer, print_message
from core.domain.settings import SETTING_SPECS
from core.utils.errors import OutputError


def _add_arguments(parser: ArgumentParser) -> None:
    add_pair_arguments(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL", help="the model to write")
    add_setting_arguments(parser, [spec for spec in SETTING_SPECS if spec.affects_training])
    add_overwrite_argument(parser)


def _run_train(arguments: Namespace) -> None:
    output_path: Path = arguments.output
    check_overwrite(output_path, arguments)
    input_paths = {path.resolve() for pair in arguments.pair for path in pair}
    if output_path.resolve() in input_paths:
        raise OutputError(f"{output_path} is one of the inputs. Choose another name for the model.")
    settings = build_settings(arguments)
    labeled_stacks = read_labeled_stacks(arguments)

    from core.io.checkpoint_file import save_checkpoint
    from core.validation.hold_out import train_and_validate

    checkpoint = train_and_validate(labeled_stacks, settings, create_progress_printer())
    save_checkpoint(replace(checkpoint, name=output_path.stem), output_path)
    print_message(f"{checkpoint.description}.", f"Saved {output_path}")


COMMAND = Command(
    name="train", summary="make a model from labelled stacks", add_arguments=_add_arguments, run=_run_train
)
