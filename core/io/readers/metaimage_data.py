"""The pixels of a MetaImage file, which are raw, zlib-compressed or text, in one file or in several.

VTK's reader is not used: it reports no error for a damaged stream and returns uninitialized memory, and it reads the
4-byte type MET_LONG as 8 bytes.
"""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from core.io.readers.series import create_truncation_error
from core.utils.arrays import Pixels

_ZLIB_OR_GZIP_WINDOW_BITS = zlib.MAX_WBITS + 32


@dataclass(frozen=True)
class DataFile:
    """A file that holds `value_count` consecutive values of an image."""

    path: Path
    offset: int
    """The position of the first value in bytes, or -1 if the values are aligned with the end of the file."""
    dtype: np.dtype
    value_count: int
    is_binary: bool
    is_compressed: bool
    compressed_byte_count: int
    """0 if it is unknown."""

    @property
    def byte_count(self) -> int:
        return self.value_count * self.dtype.itemsize

    def check_size(self) -> None:
        """Raise `InputError` if the file is shorter than the header requires."""
        if self._find_start() + self._get_min_stored_byte_count() > self.path.stat().st_size:
            raise create_truncation_error(self.path)

    def read_values(self) -> Pixels:
        """Return the values as a flat array, or raise `InputError` if some are missing or damaged."""
        with self.path.open("rb") as file:
            file.seek(self._find_start())
            if not self.is_binary:
                values = np.fromfile(file, self.dtype.newbyteorder("="), self.value_count, sep=" ")
            elif self.is_compressed:
                values = np.frombuffer(self._decompress(file.read()), self.dtype)
            else:
                values = np.fromfile(file, self.dtype, self.value_count)
        if len(values) != self.value_count:
            raise create_truncation_error(self.path)
        return values

    def _get_min_stored_byte_count(self) -> int:
        if not self.is_binary:
            return self.value_count
        return self.compressed_byte_count if self.is_compressed else self.byte_count

    def _find_start(self) -> int:
        if self.offset >= 0:
            return self.offset
        return max(0, self.path.stat().st_size - self._get_min_stored_byte_count())

    def _decompress(self, stream: bytes) -> bytes:
        decompressor = zlib.decompressobj(_ZLIB_OR_GZIP_WINDOW_BITS)
        content = decompressor.decompress(stream, max_length=self.byte_count + 1)
        # zlib verifies the checksum only at the end of the stream.
        if not decompressor.eof:
            raise create_truncation_error(self.path)
        return content


def expand_file_pattern(specification: str, file_count: int) -> list[str]:
    """Return the file names that `specification`, a printf pattern with optional first, last and step, stands for."""
    pattern, *number_texts = re.split(r"\s+(?=-?\d+(?:\s+-?\d+){0,2}$)", specification)
    numbers = [int(text) for text in number_texts]
    first = numbers[0] if numbers else 1
    last = numbers[1] if len(numbers) > 1 else first + file_count - 1
    step = numbers[2] if len(numbers) > 2 else (last - first) // max(1, file_count - 1) or 1
    return [pattern % number for number in range(first, last + (1 if step > 0 else -1), step)[:file_count]]
