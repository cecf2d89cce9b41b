import subprocess
import sys
from pathlib import Path

import pytest

import main
from app.cli.arguments import WINDOW_COMMAND, parse_arguments


@pytest.mark.parametrize(("argv", "expected_file"), [([], None), (["absent.tif"], Path("absent.tif"))])
def test_parse_arguments_selects_window_without_command(argv, expected_file):
    arguments = parse_arguments(argv)
    assert (arguments.command, arguments.file) == (WINDOW_COMMAND, expected_file)


def test_build_parser_imports_no_slow_library():
    script = "import sys, main, app.cli.arguments; app.cli.arguments.build_parser(); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(main.__file__).parent, text=True)
    assert set(output.split()).isdisjoint({"h5py", "matplotlib", "PySide6", "scipy", "tifffile", "torch", "vtkmodules"})
