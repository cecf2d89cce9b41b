"""The temporary file through which the worker receives a stack's pixels."""

import tempfile
import weakref
from itertools import chain
from pathlib import Path

import numpy as np

from core.domain.channels import ChannelSelection
from core.domain.stack import Stack
from core.utils.arrays import Pixels
from core.utils.errors import OutputError
from core.utils.progress import Progress


class SharedImage:
    """A NumPy file with the summed `channels` of `stack`."""

    def __init__(self, stack: Stack, channels: ChannelSelection, progress: Progress) -> None:
        self._image = weakref.ref(stack.image)
        self._channels = channels
        try:
            self._directory = tempfile.TemporaryDirectory(prefix="vesselwall-", ignore_cleanup_errors=True)
            self.path = Path(self._directory.name, "channels.npy")
            try:
                _write_volumes(channels.sum_images(stack), self.path, progress)
            except BaseException:
                self.delete()
                raise
        except OSError as error:
            raise OutputError(f"The temporary folder {tempfile.gettempdir()} has no room for the stack.") from error

    def matches(self, stack: Stack, channels: ChannelSelection) -> bool:
        return self._image() is stack.image and self._channels == channels

    def delete(self) -> None:
        self._directory.cleanup()


def _write_volumes(volumes: list[Pixels], path: Path, progress: Progress) -> None:
    """Write `volumes` as one array, without stacking them in memory."""
    dtype = np.result_type(*volumes)
    header = {"descr": dtype.str, "fortran_order": False, "shape": (len(volumes), *volumes[0].shape)}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for plane in chain(*volumes):
            progress(0, "Starting")
            file.write(np.ascontiguousarray(plane, dtype).data)
