import json
import socket
import subprocess
import sys
import time

import numpy as np
import openpyxl
import pypdfium2
import pytest

from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.editing.sections import set_sections_excluded
from core.io.project_file import load_project, save_project
from core.io.stack_file import read_stack
from tests.batch_files import make_tube_image, read_inner_diameters, read_table_column, write_ome_tiff


def wait_until(get_value, timeout_s=120):
    """Poll `get_value` until it returns a true value, and return that."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := get_value()):
        assert time.monotonic() < deadline_s
        time.sleep(0.05)
    return value


def get_modification_times(output_directory):
    return {path: path.stat().st_mtime_ns for path in output_directory.glob("*.h5")}


@pytest.fixture
def start_module(tmp_path):
    """Start `python -m` with the given arguments. The processes are killed after the test."""
    processes = []

    def start_process(*arguments):
        command = [sys.executable, "-m", *map(str, arguments)]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
        return processes[-1]

    yield start_process
    for process in processes:
        process.kill()
        process.wait()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((), "no stack"),
        (("in", "--z-factor", 9), "--z-factor"),
        (("in", "--interval", 0), "--interval is 0, but must be a positive number of seconds"),
        (("in", "--workers", 0), "--workers is 0, but must be at least 1"),
    ],
)
def test_batch_rejects_invalid_arguments(run_expecting_error, tmp_path, arguments, expected):
    write_ome_tiff(tmp_path / "in" / "a.tif", make_tube_image())
    assert expected in run_expecting_error("batch", *arguments, "-o", "out")


def test_batch_reports_failures_then_resumes_with_corrections(run_command, run_expecting_success, tmp_path):
    input_directory = tmp_path / "in"
    output_directory = tmp_path / "out"
    nuclei = make_tube_image((60, 25))
    first_image = np.stack([make_tube_image((60, 14)), nuclei])
    second_image = np.stack([nuclei, make_tube_image((50, 18))])
    write_ome_tiff(input_directory / "=a.ome.tif", first_image, "CZYX", Channel={"Name": ["CD31", "DAPI"]})
    write_ome_tiff(input_directory / "b.ome.tif", second_image, "CZYX", Channel={"Name": ["DAPI", "cd31"]})
    write_ome_tiff(input_directory / "blank.tif", make_tube_image())
    (input_directory / "bad.tif").write_bytes(b"II*\0 no")
    preset_project = Project(read_stack(input_directory / "=a.ome.tif")).with_preset(RunConfig(Settings(smoothness=2)))
    save_project(preset_project, tmp_path / "preset.h5")
    (tmp_path / "metadata.csv").write_text("file;animal;pressure;range\n=a.ome.tif;007;-1,5;x\nb;=1+1;3;y\n")

    result = run_command("batch", "in", "-o", "out", "--preset", "preset.h5", "--columns", "metadata.csv")

    assert result.status == 1
    assert "bad: failed" in result.stderr
    assert "blank: failed. No vessel" in result.stderr
    assert read_inner_diameters(output_directory) == {"'=a": 28, "b": 36}
    project = load_project(output_directory / "b.h5")
    [segment] = project.segments
    assert project.get_run_config(segment.run_id).settings.smoothness == 2

    workbook = openpyxl.load_workbook(output_directory / "table.xlsx")
    header, *rows = workbook["Stacks"].rows
    metadata_cells = [[cell.value for cell in row[3:6]] for row in (header, *rows)]
    assert metadata_cells == [["animal", "pressure", "own range"], ["007", -1.5, "x"], ["=1+1", 3, "y"]]
    assert all(cell.data_type != "f" for row in rows for cell in row)
    assert "“Seed”" in dict(workbook["Problems"].values)["blank"]

    page = pypdfium2.PdfDocument(output_directory / "contact-sheet.pdf")[0]
    page_text = page.get_textpage().get_text_range()
    assert "bad.tif" in page_text
    assert "`" not in page_text
    assert len(list(page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))) == 2

    corrected_segment = set_sections_excluded(segment, slice(2), is_excluded=True)
    save_project(project.with_segment(corrected_segment), output_directory / "b.h5")
    (output_directory / "table.csv").write_text("my notes")
    (input_directory / "bad.tif").unlink()
    (input_directory / "blank.tif").unlink()
    modification_times = get_modification_times(output_directory)

    stdout = run_expecting_success("batch", "in", "-o", "out", "--channel", "CD31", "--smoothness", 2)

    assert stdout.count("done before") == 2
    assert get_modification_times(output_directory) == modification_times
    assert read_table_column(output_directory, "sections_counted") == ["6", "4"]
    assert read_table_column(output_directory, "animal") == ["007", "'=1+1"]
    assert (output_directory / "table-edited-1.csv").read_text() == "my notes"


@pytest.mark.slow
def test_batch_tracks_seeded_vessel_through_time_points(run_expecting_success, tmp_path):
    """Without a seed, the later steps would find the larger neighbor."""
    images = [make_tube_image((30, 24), tube) for tube in ((92, 10), (95, 13), (98, 16))]
    write_ome_tiff(tmp_path / "s.ome.tif", np.stack(images), "TZYX", TimeIncrement=4)
    run_expecting_success("batch", "s.ome.tif", "-o", "out", "--seed", "3,35,85")
    assert read_inner_diameters(tmp_path / "out") == {"s-t1": 20, "s-t2": 26, "s-t3": 32}
    assert read_table_column(tmp_path / "out", "time_s") == ["0", "4", "8"]
    page = pypdfium2.PdfDocument(tmp_path / "out" / "series.pdf")[0]
    assert "Time (s)" in page.get_textpage().get_text_range()


@pytest.mark.slow
def test_batch_times_out_on_unresponsive_scheduler(run_expecting_error, tmp_path):
    write_ome_tiff(tmp_path / "in" / "a.tif", make_tube_image((60, 12)))
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        assert "No Dask scheduler" in run_expecting_error("batch", "in", "-o", "out", "--scheduler", address)


@pytest.mark.slow
def test_batch_finishes_on_cluster_after_worker_is_killed(start_module, tmp_path):
    from distributed import Client

    output_directory = tmp_path / "out"
    scheduler_file = tmp_path / "scheduler.json"
    radii_px = range(12, 20)
    for radius_px in radii_px:
        write_ome_tiff(tmp_path / "in" / f"{radius_px}.tif", make_tube_image((60, radius_px), plane_count=60))
    common_arguments = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    common_arguments += ("--scheduler-file", scheduler_file)
    worker_arguments = ("--nthreads", 1, "--no-nanny", "--memory-limit", 0, *common_arguments)

    start_module("dask", "scheduler", "--port", 0, *common_arguments)
    address = json.loads(wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text()))["address"]
    first_worker = start_module("dask", "worker", "--name", "first", *worker_arguments)
    start_module("dask", "worker", "--name", "second", *worker_arguments)
    with Client(address) as client:
        client.wait_for_workers(2, timeout=60)
        worker_addresses = {worker["name"]: key for key, worker in client.scheduler_info()["workers"].items()}
        batch_process = start_module("main", "batch", "in", "-o", "out", "--scheduler", address)
        wait_until(lambda: any(output_directory.glob("*.h5")) and client.processing()[worker_addresses["first"]])
        first_worker.kill()
        assert len(list(output_directory.glob("*.h5"))) < len(radii_px)
        assert batch_process.wait(180) == 0
    assert read_inner_diameters(output_directory) == {str(radius_px): 2 * radius_px for radius_px in radii_px}
