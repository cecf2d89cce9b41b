import os
import subprocess
import sys

import pytest

import main
from core.io.project_file import load_project


@pytest.mark.slow
def test_demo_writes_files_without_display(tmp_path):
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    command = [sys.executable, main.__file__, "demo"]
    process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)

    output_directory = tmp_path / "vesselwall-demo"
    assert (process.returncode, process.stderr) == (0, "")
    assert "synthetic" in process.stdout
    assert str(output_directory) in process.stdout
    extensions = sorted(path.suffix for path in output_directory.iterdir())
    assert extensions == [".h5", ".stl", ".stl", ".stl", ".stl", ".tif", ".txt"]
    project = load_project(output_directory / "synthetic-vessel.h5")
    end_x_px = project.get_segment(1).origin_um[[0, -1], 2] / project.stack.pixel_um
    assert end_x_px == pytest.approx([0, 319], abs=2)
