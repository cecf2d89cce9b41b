"""Times the window's operations on a stack, and prints a line of JSON for each. `benchmarks.speed` reads them."""

import argparse
import json
import os
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import app  # noqa: F401 (it configures NumPy's threads, so it must be imported first)

# isort: split
import numpy as np
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent

from app.application import start_application
from app.controllers.context import AppContext
from app.windows.main_window import MainWindow
from benchmarks.window_driver import Timing, close_without_saving, run_until_idle, time_action, wait_while
from core.domain.edits import PointConstraint
from core.domain.segment import BORDER_POINT_COUNT, VesselSegment
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.export.registry import EXPORT_FORMATS
from core.measurement.sections import measure_sections
from core.utils.arrays import as_triple

_WARM_UP_S = 6
"""The pause between opening a stack and the first search. A user looks at the stack while the worker starts."""
_REPEAT_COUNT = 20
"""The number of section steps, and of 3D frames, whose median is reported."""
_CONSTRAINT_RADIUS_RATIO = 0.95
"""A point constraint moves the inner border to this multiple of its radius."""
_TRAINING_SECTION_COUNT = 10
_OUTPUT_STEM = "result"


def _print_timing(operation: str, timing: Timing) -> None:
    print(json.dumps({"operation": operation, **timing._asdict()}), flush=True)


def _get_segment(context: AppContext) -> VesselSegment:
    segment = context.display.displayed_segment
    assert segment
    return segment


def _is_solving_or_drawing(context: AppContext) -> bool:
    """Unlike `MainWindow.is_busy`, this ignores the 3D view and the background jobs."""
    return context.jobs.is_busy or context.display.redraw_scheduler.is_busy


def _time_first_search(context: AppContext) -> None:
    until_first_section = time_action(
        context.segmentation.find_segment, lambda: context.jobs.is_busy and not context.display.displayed_segment
    )
    remainder = wait_while(partial(_is_solving_or_drawing, context))
    duration_s = until_first_section.duration_s + remainder.duration_s
    max_stall_s = max(until_first_section.max_stall_s, remainder.max_stall_s)
    _print_timing("Find walls: first section shown", Timing(until_first_section.duration_s))
    _print_timing("Find walls", Timing(duration_s, max_stall_s))


def _time_repeated_searches(window: MainWindow) -> None:
    context = window.context
    thickness_um = float(np.median(measure_sections(_get_segment(context))["wall_thickness_um"]))
    settings_by_change = {
        "smoothness": Settings(smoothness=2),
        "thickness range": Settings(max_thickness_um=1.1 * thickness_um),
    }
    for change, settings in settings_by_change.items():
        run_until_idle(window, partial(context.state.set_settings, settings))
        _print_timing(f"Rerun with another {change}", run_until_idle(window, context.segmentation.find_segment))


def _time_section_steps(window: MainWindow) -> None:
    """Step through the sections as repeated key presses do. The window becomes idle between steps."""
    display = window.context.display
    durations_s = []
    for _ in range(_REPEAT_COUNT):
        timing = time_action(partial(display.set_section, display.section + 1))
        durations_s.append(timing.duration_s)
        wait_while(lambda: window.is_busy)
    _print_timing("Step to the next section", Timing(statistics.median(durations_s)))


def _time_scene_rotation(window: MainWindow) -> None:
    canvas = window.scene_view.canvas
    key_event = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_Left, Qt.KeyboardModifier.NoModifier)
    rotate_camera = partial(canvas.keyPressEvent, key_event)
    durations_s = [time_action(rotate_camera, lambda: canvas.is_busy).duration_s for _ in range(_REPEAT_COUNT)]
    _print_timing("A frame of the turning 3D view", Timing(statistics.median(durations_s)))


def _create_constraint(segment: VesselSegment, section: int, turn_fraction: float) -> PointConstraint:
    """Return a constraint on the inner border of `section`, at `turn_fraction` of the way around it."""
    point_index = round((BORDER_POINT_COUNT - 1) * turn_fraction)
    points = segment.get_contours(section)[:1, point_index] * _CONSTRAINT_RADIUS_RATIO
    [position_um] = segment.to_stack_coordinates(points, section)
    return PointConstraint(0, as_triple(position_um))


def _time_point_constraints(window: MainWindow) -> None:
    context = window.context
    solved_sections: list[VesselSegment] = []
    context.display.constraint_solved.connect(solved_sections.append)
    section_durations_s = []
    total_durations_s = []
    for fraction in np.linspace(0.1, 0.9, 9):
        segment = _get_segment(context)
        section = round(fraction * len(segment))
        run_until_idle(window, partial(context.display.set_section, section))
        add_constraint = partial(context.editing.add_point_constraint, _create_constraint(segment, section, fraction))
        solved_sections.clear()
        start_s = time.perf_counter()
        section_durations_s.append(time_action(add_constraint, lambda: not solved_sections).duration_s)
        wait_while(partial(_is_solving_or_drawing, context))
        total_durations_s.append(time.perf_counter() - start_s)
    _print_timing("Pin to its section redrawn", Timing(statistics.median(section_durations_s)))
    _print_timing("Pin to its neighbours redrawn", Timing(statistics.median(total_durations_s)))


def _time_training(window: MainWindow) -> None:
    """Accept evenly spaced sections, without the two at the ends, and train on them."""
    context = window.context
    last_section = len(_get_segment(context)) - 1
    for position in np.linspace(0, last_section, _TRAINING_SECTION_COUNT + 2)[1:-1]:
        context.display.set_section(round(position))
        run_until_idle(window, context.editing.toggle_accepted)
    _print_timing("Learn from ten sections", run_until_idle(window, context.training.train_on_annotations))
    context.training.discard_checkpoint()


def _time_file_operations(window: MainWindow, output_directory: Path) -> None:
    """Save the project and every export to `output_directory`, then open the saved project."""
    context = window.context

    def choose_save_path(title: str, file_type: str, stack: Stack, name_suffix: str) -> Path:
        return output_directory / f"{_OUTPUT_STEM}{name_suffix}"

    with (
        patch.object(context.dialogs, "choose_save_path", choose_save_path),
        patch.object(context.dialogs, "choose_directory", return_value=output_directory),
    ):
        _print_timing("Save", run_until_idle(window, context.saving.save))
        _print_timing("Save again", run_until_idle(window, context.saving.save))
        for export_format in EXPORT_FORMATS.values():
            timing = run_until_idle(window, partial(context.export.export, export_format))
            _print_timing(f"Export {export_format.title}", timing)
    open_project = partial(context.opening.open_path, output_directory / f"{_OUTPUT_STEM}.h5")
    _print_timing("Open the project to its first picture", time_action(open_project, lambda: context.jobs.is_busy))


def _time_operations(window: MainWindow, stack_path: Path, output_directory: Path, *, includes_training: bool) -> None:
    _print_timing("Open the stack", run_until_idle(window, partial(window.context.opening.open_path, stack_path)))
    deadline_s = time.monotonic() + _WARM_UP_S
    wait_while(lambda: time.monotonic() < deadline_s)
    _time_first_search(window.context)
    _time_repeated_searches(window)
    _time_section_steps(window)
    _time_scene_rotation(window)
    _time_point_constraints(window)
    if includes_training:
        _time_training(window)
    _time_file_operations(window, output_directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", type=Path)
    parser.add_argument("--train", action="store_true", help="also time training on accepted sections")
    parser.add_argument("--start-time", type=float, help="the value of `time.time` when this process was started")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["XDG_DATA_HOME"] = directory
        window = start_application()
        # Let the window paint for the first time.
        wait_while(lambda: False)
        if arguments.start_time:
            _print_timing("Start to a usable window", Timing(time.time() - arguments.start_time))
        _time_operations(window, arguments.stack, Path(directory), includes_training=arguments.train)
        close_without_saving(window)


if __name__ == "__main__":
    main()
