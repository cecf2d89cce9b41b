"""The window and the commands.

Importing this package configures the thread pools and the allocator, so it must precede NumPy and torch.
"""

import ctypes
import os
import sys

# The parameter numbers of `mallopt`, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3

_TRIM_THRESHOLD_BYTES = 2**28
_MMAP_THRESHOLD_BYTES = 2**25

# NumPy's matrix products here are small, and its threads would spin on the cores that torch and the window need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# By default, torch's threads spin while they wait for each other. On a busy machine, a search is then six times slower.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

if sys.platform == "linux":
    # By default, glibc returns each batch's arrays to the system, and faults their pages in again for the next.
    _libc = ctypes.CDLL(None)
    _libc.mallopt(_M_TRIM_THRESHOLD, _TRIM_THRESHOLD_BYTES)
    _libc.mallopt(_M_MMAP_THRESHOLD, _MMAP_THRESHOLD_BYTES)
