"""The arguments that select and calibrate a stack, and the functions that read them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from app.cli.value_types import parse_channel_numbers, parse_sample_medium_argument, parse_triple_argument
from core.domain.channels import ChannelSelection, select_channels
from core.domain.refraction import SAMPLE_MEDIUM_CHOICES, calibrate_stack
from core.domain.stack import Stack, StackSource

if TYPE_CHECKING:
    from core.training.labeled_stack import LabeledStack

OUTER_CHANNEL_HELP = "find the outer border on this one instead"


def add_stack_arguments(parser: ArgumentParser) -> None:
    """Add the path of one stack, and how to read it."""
    parser.add_argument("stack", type=Path, metavar="STACK", help="a microscope's file, or a folder of slices")
    add_reading_arguments(parser)


def add_pair_arguments(parser: ArgumentParser) -> None:
    """Add the paths of stacks with their labels, and how to read the stacks."""
    parser.add_argument(
        "--pair",
        type=Path,
        nargs=2,
        action="append",
        required=True,
        metavar=("STACK", "LABELS"),
        help="a stack, and Fiji ROIs or labels of its shape: 1 is lumen, 2 is wall, and zeros are not labelled",
    )
    add_reading_arguments(parser)


def add_reading_arguments(parser: ArgumentParser, *, accepts_channel_names: bool = False) -> None:
    """Add the flags that say how to read a stack.

    With `accepts_channel_names`, the inner and the outer channel stay text, which each stack resolves separately.
    """
    parser.add_argument(
        "--voxel-size", type=parse_triple_argument, metavar="Z,Y,X", help="in µm, instead of the file's"
    )
    refraction_group = parser.add_mutually_exclusive_group()
    refraction_group.add_argument(
        "--sample-medium",
        type=parse_sample_medium_argument,
        metavar="NAME",
        help=f"what the specimen lay in, which corrects z for refraction: {SAMPLE_MEDIUM_CHOICES}",
    )
    refraction_group.add_argument("--z-factor", type=float, metavar="F", help="multiplies the z step instead")
    parser.add_argument("--axes", metavar="TCZYX", help="what the file's dimensions are, if it does not say")
    if accepts_channel_names:
        parser.add_argument("--channel", metavar="NAME", help="its name, its number from 1, or a sum such as 1+2")
        parser.add_argument("--outer-channel", metavar="NAME", help=OUTER_CHANNEL_HELP)
    else:
        parser.add_argument(
            "--channel", type=parse_channel_numbers, metavar="N", help="counted from 1, or a sum such as 1+2"
        )
    for flag in ("--time", "--series"):
        parser.add_argument(flag, type=int, metavar="N", help="which one to read, counted from 1")


def build_stack_source(path: Path, arguments: Namespace) -> StackSource:
    """Combine `path` with the reading flags, and with `--crop` if the command has it."""
    return StackSource(path, arguments.series, arguments.time, getattr(arguments, "crop", None), arguments.axes)


def read_calibrated_stack(path: Path, arguments: Namespace) -> tuple[Stack, ChannelSelection]:
    """Return the stack at `path`, with the voxel size and the z factor of `arguments`, and the selected channels."""
    from core.io.stack_file import read_stack

    stack = read_stack(build_stack_source(path, arguments))
    channels = select_channels(stack, arguments.channel, getattr(arguments, "outer_channel", None))
    return calibrate_stack(stack, arguments.voxel_size, arguments.z_factor, arguments.sample_medium), channels


def read_labeled_stacks(arguments: Namespace) -> list[LabeledStack]:
    """Read the stack and the labels of each `--pair`."""
    from core.io.labels_file import read_ground_truth
    from core.training.labeled_stack import LabeledStack

    labeled_stacks = []
    for stack_path, labels_path in arguments.pair:
        stack, channels = read_calibrated_stack(stack_path, arguments)
        ground_truth = read_ground_truth(labels_path, stack, arguments.axis)
        labeled_stacks.append(LabeledStack(stack, channels, ground_truth))
    return labeled_stacks
