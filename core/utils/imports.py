"""Reducing the time that importing large libraries takes."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def suspend_garbage_collection() -> Iterator[None]:
    """Disable the garbage collector within the block, and call `gc.freeze` if the block imported any module.

    Large libraries create about a million long-lived objects. Once frozen, those are skipped by all later collections,
    including the one at exit.
    """
    was_enabled = gc.isenabled()
    module_count = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > module_count:
            gc.freeze()
        if was_enabled:
            gc.enable()
