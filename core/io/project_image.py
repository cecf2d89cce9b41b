"""Writing a project's image as ordinary gzip chunks, one per plane.

The planes are compressed here because HDF5 would compress them on one core, and more slowly.
"""

from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import batched
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import h5py
import imagecodecs
import numpy as np

from core.domain.stack import Stack
from core.io.hdf5 import reject_external_links
from core.utils.arrays import Pixels
from core.utils.errors import InputError, OutputError
from core.utils.progress import Progress

type PlaneIndex = tuple[int, ...]
"""Channel and z."""
type CompressedPlanes = Mapping[PlaneIndex, Future[_Chunk]]

_MAX_BACKGROUND_BYTES = 2**28
"""`compress_in_background` takes at most this much of the image, since the result is held in memory."""
_PLANES_PER_BATCH = 16
_SAVED_CHECKSUMS: WeakKeyDictionary[Stack, dict[PlaneIndex, _Checksum]] = WeakKeyDictionary()
"""Those of the chunks that each stack was last saved as."""


class _Checksum(NamedTuple):
    """Identifies a chunk together with the pixels that it encodes, so that it fails to match if either changes."""

    chunk_byte_count: int
    chunk_crc32: int
    plane_crc32: int


class _Chunk(NamedTuple):
    """A compressed plane."""

    content: bytes
    checksum: _Checksum


@contextmanager
def compress_in_background(pixels: Pixels) -> Iterator[CompressedPlanes]:
    """Compress the (channel, z, y, x) `pixels` for `save_project` on another thread while the block runs."""
    max_plane_count = _MAX_BACKGROUND_BYTES // pixels[0, 0].nbytes
    plane_indices = list(np.ndindex(pixels.shape[:2]))[:max_plane_count]
    pool = ThreadPoolExecutor(1)
    try:
        yield {index: pool.submit(_compress_plane, pixels[index]) for index in plane_indices}
    finally:
        pool.shutdown(cancel_futures=True)


def write_image(
    file: h5py.File, stack: Stack, previous_path: Path, compressed_planes: CompressedPlanes, progress: Progress
) -> None:
    """Write the dataset `image`. Raise `OutputError` if `stack` has no pixels.

    A chunk of `compressed_planes` or of the project at `previous_path` is reused if it holds the current pixels.
    """
    if not stack.has_pixels:
        raise OutputError(f"The project of {stack.name} was loaded without its pixels, so it cannot be saved.")
    pixels = stack.image
    checksums = _SAVED_CHECKSUMS.setdefault(stack, {})
    image = file.create_dataset(
        "image", pixels.shape, pixels.dtype, chunks=(1, 1, *pixels.shape[2:]), compression="gzip", compression_opts=1
    )
    plane_indices = list(np.ndindex(pixels.shape[:2]))
    with _open_previous_image(previous_path, pixels.shape) as previous_image, ThreadPoolExecutor() as pool:

        def get_chunk(index: PlaneIndex) -> _Chunk:
            plane = np.ascontiguousarray(pixels[index])
            if index in compressed_planes:
                content, checksum = compressed_planes[index].result()
                return _verify_chunk(content, checksum, plane) or _compress_plane(plane)
            content = _read_chunk(previous_image, index)
            return _verify_chunk(content, checksums.get(index), plane) or _compress_plane(plane)

        for batch_index, batch in enumerate(batched(plane_indices, _PLANES_PER_BATCH, strict=False)):
            progress(_PLANES_PER_BATCH * batch_index / len(plane_indices), "Saving")
            for index, chunk in zip(batch, pool.map(get_chunk, batch), strict=True):
                image.id.write_direct_chunk((*index, 0, 0), chunk.content)
                checksums[index] = chunk.checksum


@contextmanager
def _open_previous_image(path: Path, shape: tuple[int, ...]) -> Iterator[h5py.Dataset | None]:
    """Yield the image of the project at `path`, or None if there is no readable one of this `shape`."""
    with ExitStack() as exit_stack:
        image = None
        with suppress(OSError, KeyError, RuntimeError, InputError):
            file = exit_stack.enter_context(h5py.File(path, "r", locking=False))
            reject_external_links(path, file)
            image = file["image"]
        yield image if isinstance(image, h5py.Dataset) and image.shape == shape else None


def _read_chunk(image: h5py.Dataset | None, index: PlaneIndex) -> bytes:
    """Return the compressed plane `index` of `image`, or no bytes if it cannot be read."""
    if image is not None:
        with suppress(OSError, RuntimeError, ValueError):
            _, content = image.id.read_direct_chunk((*index, 0, 0))
            return content
    return b""


def _verify_chunk(content: bytes, known_checksum: _Checksum | None, plane: Pixels) -> _Chunk | None:
    """Return `content` as a chunk if it is intact and holds the contiguous `plane`.

    A matching `known_checksum` proves that at once. Otherwise `content` is decompressed, which is several times faster
    than compressing the plane.
    """
    if not content:
        return None
    checksum = _compute_checksum(content, plane)
    with suppress(RuntimeError, ValueError):
        if checksum == known_checksum or imagecodecs.deflate_decode(content, out=plane.nbytes) == plane.tobytes():
            return _Chunk(content, checksum)
    return None


def _compress_plane(plane: Pixels) -> _Chunk:
    # The copy keeps the content and the checksum consistent if another thread writes to `plane`.
    plane = plane.copy()
    content = bytes(imagecodecs.deflate_encode(plane, level=1))
    return _Chunk(content, _compute_checksum(content, plane))


def _compute_checksum(content: bytes, plane: Pixels) -> _Checksum:
    return _Checksum(len(content), imagecodecs.deflate_crc32(content), imagecodecs.deflate_crc32(plane.data.cast("B")))
