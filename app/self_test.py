"""Exercising every part of an installation. The output doubles as the text for a bug report."""

import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from app.rendering.commands import ResetCamera, ResizeViewport, ShowWalls
from app.rendering.renderer import Renderer
from app.system.versions import describe_libraries, describe_program
from app.worker.process import Worker
from app.worker.tasks import DescribeLibraries, FindSegment, ImportMethods, TrainOnLabels
from core.batch.aggregation import aggregate_results
from core.batch.execution import run_batch
from core.batch.output_directory import BatchOutputDirectory
from core.batch.planning import BatchInputs, plan_batch
from core.batch.preset import Preset
from core.domain.edits import Edits
from core.domain.methods import DEFAULT_METHOD
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.segment import VesselSegment
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.export.exporter import export_project
from core.export.registry import EXPORT_FORMATS
from core.io.checkpoint_file import load_bundled_checkpoint, resolve_checkpoint
from core.io.project_file import load_project, save_project
from core.io.stack_file import read_stack
from core.io.stack_formats import STACK_FORMATS
from core.io.tiff_file import write_tiff
from core.measurement.end_extension import get_solid_extension
from core.measurement.summary import summarize_segment
from core.metrics.phantom_score import score_phantom
from core.synthetic.parameters import PhantomParameters
from core.synthetic.phantom import Phantom, make_phantom
from core.utils.errors import VesselWallError
from core.utils.progress import ignore_progress

_VOXEL_SIZE_UM = (1, 1, 1)
_SOFTWARE_TAG = "VesselWall self-test"
_STL_HEADER_BYTES = 84


def run_self_test(*, includes_3d: bool) -> None:
    """Print the outcome of each check. Raise `VesselWallError` if any fails."""
    print(describe_program(), flush=True)
    with tempfile.TemporaryDirectory(prefix="vesselwall é ", ignore_cleanup_errors=True) as directory:
        suite = _CheckSuite(Path(directory))
        checks = suite.get_checks(includes_3d=includes_3d)
        try:
            failed_names = [name for name, check in checks.items() if not _run_check(name, check)]
        finally:
            suite.worker.stop()
    if failed_names:
        raise VesselWallError(f"The self-test failed: {', '.join(failed_names)}.")
    print(f"All {len(checks)} steps passed.")


def _run_check(name: str, check: Callable[[], str]) -> bool:
    start_s = time.perf_counter()
    try:
        description = check()
    except Exception:
        print(f"FAILED  {name}\n{traceback.format_exc()}", flush=True)
        return False
    print(f"ok      {name} ({time.perf_counter() - start_s:.1f} s): {description}", flush=True)
    return True


def _expect_true(condition: object, description: str) -> str:
    """Return `description`, or raise it if `condition` is false."""
    if not condition:
        raise VesselWallError(f"Not as expected: {description}")
    return description


class _CheckSuite:
    """Each check returns a description of its result. As in the window, torch is imported only by the worker."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.worker = Worker()

    def get_checks(self, *, includes_3d: bool) -> dict[str, Callable[[], str]]:
        checks = {
            "make a phantom": self.check_phantom,
            "find its walls in the worker": self.check_segmentation,
            "train briefly": self.check_training,
            "compressed TIFF": self.check_tiff_codecs,
            "project": self.check_project_file,
            "readers": self.check_readers,
            "3D view": self.check_rendering,
            "exports": self.check_exports,
            "batch": self.check_batch,
            "window and manual": self.check_window,
        }
        if not includes_3d:
            del checks["3D view"]
        return checks

    @cached_property
    def _phantom(self) -> Phantom:
        return make_phantom(PhantomParameters(radius_px=16, wall_px=5, length_px=40, aspect_ratio=1.2))

    @cached_property
    def _stack(self) -> Stack:
        return Stack(self._phantom.image[None], _VOXEL_SIZE_UM, "phantom")

    @cached_property
    def _segment(self) -> VesselSegment:
        return self.worker.run(FindSegment(Edits()), self._stack, RunConfig(), ignore_progress)

    @cached_property
    def _project(self) -> Project:
        return Project(self._stack).with_search_result(1, self._segment, resolve_checkpoint(RunConfig()))

    def check_phantom(self) -> str:
        return f"{' × '.join(map(str, self._stack.shape_zyx))} voxels; {describe_libraries('numpy', 'scipy')}"

    def check_segmentation(self) -> str:
        error_px = score_phantom(self._segment, self._phantom).mean_error_px.mean()
        method_count = self.worker.run(ImportMethods(), self._stack, RunConfig(), ignore_progress)
        libraries = self.worker.run(DescribeLibraries(), self._stack, RunConfig(), ignore_progress)
        return _expect_true(error_px < 0.5, f"{error_px:.2f} px off; {method_count} methods loaded; {libraries}")

    def check_training(self) -> str:
        labels = self._phantom.render_labels()
        # One labeled plane is enough.
        labels[:19] = 0
        labels[20:] = 0
        labels_path = self._directory / "a.labels.tif"
        write_tiff(labels_path, labels, _VOXEL_SIZE_UM, _SOFTWARE_TAG)
        config = RunConfig(Settings(training_step_count=10))
        trained = self.worker.run(TrainOnLabels(labels_path), self._stack, config, ignore_progress)
        max_change = max(
            abs(trained.networks[role].weights[key] - weights).max()
            for role, network in load_bundled_checkpoint(DEFAULT_METHOD).networks.items()
            for key, weights in network.weights.items()
        )
        return _expect_true(0 < max_change < 1, f"the weights moved by up to {max_change:.1g}")

    def check_tiff_codecs(self) -> str:
        image = self._phantom.image
        codecs = ("lzw", "zstd", "zlib", "packbits", "jpeg2000")
        for codec in codecs:
            path = self._directory / f"{codec}.tif"
            tifffile.imwrite(path, image, compression=codec)
            _expect_true(np.array_equal(read_stack(path).image[0], image), f"the same pixels from {codec}")
        # CZI files use JPEG XR.
        _expect_true(imagecodecs.JPEGXR.available and imagecodecs.JPEG8.available, "the JPEG codecs")
        return f"{', '.join(codecs)}; {describe_libraries('tifffile', 'imagecodecs')}"

    def check_project_file(self) -> str:
        path = self._directory / "a.h5"
        save_project(self._project, path)
        loaded = load_project(path)
        has_same_borders = np.array_equal(loaded.get_segment(1).points_um, self._segment.points_um)
        has_same_image = np.array_equal(loaded.stack.image, self._stack.image)
        return _expect_true(has_same_borders and has_same_image, f"saved and opened; {describe_libraries('h5py')}")

    def check_readers(self) -> str:
        import h5py
        import hdf5plugin
        import zarr

        for stack_format in STACK_FORMATS:
            import_module(stack_format.module_path)
        # Zarr and Pillow import a codec only when a file uses it.
        image = self._phantom.image
        axes = [{"name": axis, "type": "space"} for axis in "zyx"]
        dataset = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1]}]}
        multiscales: list[Any] = [{"axes": axes, "datasets": [dataset]}]
        group = zarr.open_group(self._directory / "a.zarr", zarr_format=2, attributes={"multiscales": multiscales})
        group.create_array("0", data=image)
        Image.fromarray(image[0]).save(self._directory / "a.png")
        with h5py.File(self._directory / "lz4.h5", "w") as file:
            file.create_dataset("data", data=image, compression=hdf5plugin.LZ4())
        for name in ("a.zarr", "a.png", "lz4.h5"):
            first_plane = read_stack(self._directory / name).image[0, 0]
            _expect_true(np.array_equal(first_plane, image[0]), f"the same pixels from {name}")
        libraries = describe_libraries("czifile", "liffile", "nd2", "oiffile", "oirfile", "roifile", "zarr")
        return f"{len(STACK_FORMATS)} loaded; {libraries}"

    def check_rendering(self) -> str:
        commands = [
            ShowWalls(self._segment),
            ResizeViewport(width_px=200, height_px=200),
            ResetCamera(vessel_direction=np.array([1.0, 0.0, 0.0])),
        ]
        renderer = Renderer()
        try:
            red, _, blue = renderer.render_frame(commands).pixels.T.astype(int)
        finally:
            renderer.stop()
        # Both walls, yellow and red, have much more red than blue.
        wall_fraction = (red > blue + 60).mean()
        description = f"the wall fills {wall_fraction:.0%} of it; {describe_libraries('vtkmodules')}"
        return _expect_true(wall_fraction > 0.1, description)

    def check_exports(self) -> str:
        targets = {
            name: self._directory / "out" / f"{name}{export_format.file_suffix}"
            for name, export_format in EXPORT_FORMATS.items()
        }
        export_project(self._project, targets)
        record_type = [("vectors", "<f4", (4, 3)), ("attribute", "<u2")]
        records = np.fromfile(targets["stl"] / "lumen.stl", record_type, offset=_STL_HEADER_BYTES)
        mesh_volume_um3 = np.linalg.det(records["vectors"][:, 1:].astype(float)).sum() / 6
        summary, *_ = summarize_segment(self._segment, get_solid_extension(self._segment, self._stack))
        ratio = mesh_volume_um3 / float(summary["lumen_volume_um3"])
        description = f"{len(targets)} kinds, and the STL holds {ratio:.1%} of the lumen's volume"
        return _expect_true(abs(ratio - 1) < 0.02, description)

    def check_batch(self) -> str:
        stack_path = self._directory / "b.tif"
        write_tiff(stack_path, self._phantom.image, _VOXEL_SIZE_UM, _SOFTWARE_TAG)
        output_directory = BatchOutputDirectory(self._directory / "batch")
        items = plan_batch(BatchInputs([stack_path]), output_directory)
        [outcome] = run_batch(items, Preset(), output_directory)
        row_count = len(aggregate_results(output_directory).rows)
        return _expect_true(row_count == 1, f"{outcome.state} {outcome.error_message}".strip())

    def check_window(self) -> str:
        if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            os.environ["QT_QPA_PLATFORM"] = "offscreen"
        from PySide6.QtCore import QStandardPaths
        from PySide6.QtWidgets import QApplication

        from app.windows.main_window import MainWindow

        # Test mode leaves the user's layout and recent projects untouched.
        QStandardPaths.setTestModeEnabled(True)
        application = QApplication(["VesselWall"])
        window = MainWindow()
        is_drawn = not window.grab().isNull()
        has_manual = "Tutorial" in window.manual_window.browser.toPlainText()
        window.close()
        description = f"on {application.platformName()}; {describe_libraries('PySide6', 'pyqtgraph')}"
        return _expect_true(is_drawn and has_manual, description)
