"""`vesselwall study`: compares all methods by leave-one-subject-out cross-validation."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from app.cli.command import Command
from app.cli.setting_arguments import add_setting_arguments, build_settings
from app.cli.stack_arguments import add_pair_arguments, read_labeled_stacks
from app.cli.terminal import create_progress_printer, print_message
from core.domain.methods import CNN_GRAPH_CUT, COUPLED_S_EXCESS
from core.domain.settings import SETTING_SPECS, SettingSpec

_CONTROLLED_SETTINGS = ("method", "trainer", "decoder", "seed_zyx", "from_angle_deg", "to_angle_deg")
"""The study sets these itself."""


def _add_arguments(parser: ArgumentParser) -> None:
    add_pair_arguments(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="run again to resume")
    parser.add_argument("--subjects", nargs="+", metavar="NAME", help="one for each pair (default: all different)")
    parser.add_argument("--patch-sizes", action="store_true", help="also compare the CNN's patch sizes")
    add_setting_arguments(parser, filter(_is_configurable, SETTING_SPECS))
    # This method accepts every configurable setting. The study passes each other method the subset that it uses.
    parser.set_defaults(method=COUPLED_S_EXCESS.name)


def _is_configurable(spec: SettingSpec) -> bool:
    return spec.name not in _CONTROLLED_SETTINGS and spec.method_names != (CNN_GRAPH_CUT.name,)


def _run_study(arguments: Namespace) -> None:
    output_directory: Path = arguments.output
    settings = build_settings(arguments)
    labeled_stacks = read_labeled_stacks(arguments)
    subjects = arguments.subjects or [str(index + 1) for index in range(len(labeled_stacks))]

    from core.validation.cross_validation import run_study
    from core.validation.report import write_study_report

    progress = create_progress_printer()
    results = run_study(
        labeled_stacks, subjects, settings, output_directory, progress, compares_patch_sizes=arguments.patch_sizes
    )
    report_text = write_study_report(results, output_directory)
    print_message(report_text, f"Wrote the tables, t-tests and plots to {output_directory}")


COMMAND = Command(
    name="study",
    summary="compare all methods, leaving one subject out at a time",
    add_arguments=_add_arguments,
    run=_run_study,
)
