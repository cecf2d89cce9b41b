"""`vesselwall demo` without a window: segments a synthetic stack, and writes the stack, the project and its meshes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from app.cli.command import Command
from app.cli.overwrite import add_overwrite_argument, check_overwrite
from app.cli.terminal import print_message

_DEFAULT_DIRECTORY_NAME = "vesselwall-demo"


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="write its files there, and open no window")
    add_overwrite_argument(parser)


def _run_demo(arguments: Namespace) -> None:
    output_directory: Path = (arguments.output or _find_unused_directory()).absolute()
    stack_path = output_directory / "synthetic-vessel.tif"
    project_path = output_directory / "synthetic-vessel.h5"
    check_overwrite(project_path, arguments)
    check_overwrite(stack_path, arguments)

    from core.domain.project import Project
    from core.export.exporter import export_project
    from core.export.messages import format_measurements
    from core.io.atomic import write_atomically
    from core.io.project_file import save_project
    from core.io.tiff_file import write_tiff
    from core.segmentation.pipeline import segment_project
    from core.synthetic.demo import make_demo_stack

    stack = make_demo_stack()
    project = segment_project(Project(stack))
    # The export comes first, because it refuses to replace a mesh of the user.
    export_sentences = export_project(project, {"stl": output_directory}, overwrite=arguments.overwrite)
    measurements = format_measurements(project.segments[0], stack)
    print_message("The demo is a synthetic vessel, not a real specimen.", measurements)
    with write_atomically(stack_path) as temporary_path:
        write_tiff(temporary_path, stack.image[0], stack.get_spacing_um(), "VesselWall demo (synthetic)")
    save_project(project, project_path)
    print_message(f"Wrote the stack to {stack_path}", f"Wrote the project to {project_path}")
    print_message(*export_sentences)


def _find_unused_directory() -> Path:
    """Return the default directory, with the lowest suffix from "-2" if that name exists."""
    directory = Path(_DEFAULT_DIRECTORY_NAME)
    number = 1
    while directory.exists():
        number += 1
        directory = Path(f"{_DEFAULT_DIRECTORY_NAME}-{number}")
    return directory


COMMAND = Command(
    name="demo", summary="show a synthetic vessel and find its walls", add_arguments=_add_arguments, run=_run_demo
)
