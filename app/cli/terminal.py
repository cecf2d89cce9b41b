"""Everything that the commands print passes through here, so that parameter names become flags."""

import sys
import time

from app.cli.flags import format_for_terminal
from core.utils.progress import Progress, Stage

_PROGRESS_INTERVAL_S = 5


def print_message(*lines: object) -> None:
    """Print `lines` on stdout, and flush it, so that a pipe receives them while a long command runs."""
    print(*map(format_for_terminal, lines), sep="\n", flush=True)


def print_error(message: object, prefix: str = "") -> None:
    """Print `prefix` and `message` as one line on stderr."""
    print(prefix + format_for_terminal(message), file=sys.stderr, flush=True)


def create_progress_printer() -> Progress:
    """Return a callback that prints the fraction and the stage at most every `_PROGRESS_INTERVAL_S`."""
    last_print_s = time.monotonic()

    def print_progress(fraction: float, stage: Stage) -> None:
        nonlocal last_print_s
        if time.monotonic() - last_print_s > _PROGRESS_INTERVAL_S:
            last_print_s = time.monotonic()
            print_message(f"{fraction:4.0%} {stage}")

    return print_progress
