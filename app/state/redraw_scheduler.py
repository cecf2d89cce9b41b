"""Redrawing the views one at a time, because drawing all at once would stall the window."""

import time
from collections import deque
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

_PAUSE_MS = 8
"""Long enough for the view that was drawn to be painted, and for input to be handled."""
_LIVE_INTERVAL_S = 0.25


class RedrawScheduler(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._callbacks: list[Callable[[], None]] = []
        self._live_callbacks: list[Callable[[], None]] = []
        self._pending: deque[Callable[[], None]] = deque()
        self._live_draw_count = 0
        self._last_live_draw_s = 0.0
        self._timer = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._timer.timeout.connect(self._draw_pending)

    @property
    def is_busy(self) -> bool:
        return bool(self._pending)

    def register(self, draw: Callable[[], None], *, live: bool) -> None:
        """Add a view's `draw`. Only `live` views are drawn during a search, which needs the processor."""
        self._callbacks.append(draw)
        if live:
            self._live_callbacks.append(draw)

    def draw_all(self, *, only_live: bool = False) -> None:
        """Schedule the views. The first is drawn from the event loop, when the present change is complete."""
        self._pending = deque(self._live_callbacks if only_live else self._callbacks)
        self._timer.start()

    def draw_next_live(self) -> None:
        """Draw one live view, in rotation, unless one was drawn recently. A search outpaces drawing."""
        if self._live_callbacks and time.monotonic() - self._last_live_draw_s > _LIVE_INTERVAL_S:
            draw = self._live_callbacks[self._live_draw_count % len(self._live_callbacks)]
            draw()
            self._live_draw_count += 1
            self._last_live_draw_s = time.monotonic()

    def _draw_pending(self) -> None:
        self._live_draw_count = 0
        if self._pending:
            draw = self._pending.popleft()
            draw()
            self._timer.start()
