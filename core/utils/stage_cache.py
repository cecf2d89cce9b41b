"""A cache of stage results between searches, so that a changed setting recomputes only the dependent stages."""

import hashlib
import pickle
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from core.utils.arrays import Pixels


class StageCache:
    """Stores results by a hash of their inputs. An entry is evicted once a whole search has not used it.

    An input is an array, or a value whose `repr` identifies it. An array must not be nested in another input, because
    its `repr` is rounded and truncated.
    """

    def __init__(self) -> None:
        self._image_reference: Callable[[], Pixels | None] = lambda: None
        self._shared_key = b""
        self._current_entries: dict[bytes, Any] = {}
        self._previous_entries: dict[bytes, Any] = {}

    def begin_search(self, image: Pixels, *shared_inputs: object) -> None:
        """Start a search in which every stage depends on `image` and `shared_inputs`.

        The cache is cleared if either differs from the previous search. `image` is compared by identity, and is
        referenced weakly.
        """
        shared_key = _compute_key(shared_inputs)
        is_unchanged = self._image_reference() is image and self._shared_key == shared_key
        self._image_reference = weakref.ref(image)
        self._shared_key = shared_key
        self._previous_entries = self._current_entries if is_unchanged else {}
        self._current_entries = {}

    def get_or_compute[T](self, compute: Callable[[], T], *inputs: object) -> T:
        """Return the cached result for `inputs`, or call `compute` and cache its result."""
        # A thread of a cancelled search may finish after the next `begin_search`. It must write to the old entries.
        entries = self._current_entries
        key = _compute_key(inputs)
        if key not in entries:
            entries[key] = self._previous_entries.pop(key) if key in self._previous_entries else compute()
        return entries[key]


def _compute_key(values: tuple[object, ...]) -> bytes:
    """Return the SHA-256 digest of `values`: of an array's dtype, shape and bytes, and otherwise of `repr`."""
    serialized_values = [
        (value.dtype.str, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else repr(value)
        for value in values
    ]
    return hashlib.sha256(pickle.dumps(serialized_values)).digest()
