"""Running the window from a script: timed waits in Qt's event loop, and closing without a prompt."""

import time
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple
from unittest.mock import patch

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QMessageBox

from app.windows.main_window import MainWindow

_TICK_INTERVAL_MS = 1
_IDLE_TICK_COUNT = 3
"""A wait ends after this many consecutive idle ticks, so that it includes the painting that follows the work."""
_POLL_BACKOFF_FACTOR = 30
"""After a poll, this multiple of its duration passes before the next, so that polling uses little of a core."""


class Timing(NamedTuple):
    duration_s: float
    """The time until the work is done and painted."""
    max_stall_s: float = 0
    """The longest interval between the ticks of a 1 ms timer on the GUI thread."""


def time_action(action: Callable[[], object], is_busy: Callable[[], bool] = lambda: False) -> Timing:
    """Call `action`, and run the event loop while `is_busy` returns True."""
    loop = QEventLoop()
    timer = QTimer(interval=_TICK_INTERVAL_MS, timerType=Qt.TimerType.PreciseTimer)
    tick_times_s = [time.perf_counter()]
    idle_tick_count = 0
    next_poll_s = 0.0

    def on_tick() -> None:
        nonlocal idle_tick_count, next_poll_s
        now_s = time.perf_counter()
        tick_times_s.append(now_s)
        if idle_tick_count or now_s > next_poll_s:
            idle_tick_count = 0 if is_busy() else idle_tick_count + 1
            poll_duration_s = time.perf_counter() - now_s
            next_poll_s = now_s + _POLL_BACKOFF_FACTOR * poll_duration_s
        if idle_tick_count >= _IDLE_TICK_COUNT:
            loop.quit()

    timer.timeout.connect(on_tick)
    timer.start()
    action()
    loop.exec()
    timer.stop()
    max_stall_s = max(later_s - earlier_s for earlier_s, later_s in pairwise(tick_times_s))
    return Timing(tick_times_s[-1] - tick_times_s[0], max_stall_s)


def wait_while(is_busy: Callable[[], bool]) -> Timing:
    """Run the event loop while `is_busy` returns True."""
    return time_action(lambda: None, is_busy)


def run_until_idle(window: MainWindow, action: Callable[[], object]) -> Timing:
    """Call `action`, and run the event loop until `window` has no job and no view to draw."""
    return time_action(action, lambda: window.is_busy)


def close_without_saving(window: MainWindow) -> None:
    """Close `window`, and answer the prompt about unsaved changes with Discard."""
    answer = QMessageBox.StandardButton.Discard
    with patch.object(window.context.dialogs, "confirm_unsaved_changes", return_value=answer):
        window.close()
