"""The displacement between odd and even lines that a bidirectional scan leaves if its phase is not calibrated."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from core.imaging.plane_sample import PlaneSample, select_plane_indices, to_finite_array
from core.utils.arrays import Floats, Ints, Pixels

_STRIP_LINE_COUNT = 16
"""Even, so that every strip starts with an even line."""
_PROFILE_BIN_SIZE = 4
_LAG_STEP_PX = 0.02
_LANCZOS_RADIUS = 3


@dataclass(frozen=True, kw_only=True)
class ScanOffsetParameters:
    """Lengths are in pixels along a scan line. A score is in standard errors."""

    min_offset_px: float = 0.5
    """A smaller offset is left uncorrected."""
    max_offset_px: float = 24
    min_line_length: int = 32
    """Shorter lines are not examined."""
    gradient_sigma_px: float = 1.2
    """Lines are compared by their gradients at this scale."""
    block_size_px: int = 16
    """Parts of a line of this length count as independent in a score."""
    ignored_line_count: int = 2
    """A score omits the lines that contribute most, since one defect in every plane could make it significant."""
    screening_voxel_count: int = 130_000
    """The size of the strips with most contrast, which every stack is screened with."""
    min_screening_score: float = 3
    min_screening_offset_px: float = 0.35
    """An offset that reaches this and `min_screening_score` is estimated again on more voxels."""
    estimation_voxel_count: int = 2_000_000
    """The size of the strips for that estimate."""
    estimation_pool_voxel_count: int = 16_000_000
    """The size of the planes that those strips are selected from."""
    min_score: float = 4.5
    """The score that the second estimate needs."""
    min_fractional_shift_px: float = 0.1
    """An offset within this of a whole number is corrected without interpolation."""


DEFAULT_SCAN_OFFSET_PARAMETERS = ScanOffsetParameters()


@dataclass(frozen=True)
class ScanOffset:
    axis: int
    """The axis of the (z, y, x) image that the scan lines run along: 1 or 2."""
    offset_px: float
    """How many pixels further along `axis` a structure lies in the lines with an odd index than in the others."""
    score: float
    """By how many standard errors adjacent lines match better at `offset_px` than at its negative."""


def detect_scan_offset(
    image: Pixels, sample: PlaneSample, parameters: ScanOffsetParameters = DEFAULT_SCAN_OFFSET_PARAMETERS
) -> ScanOffset | None:
    """Return the offset of the (z, y, x) `image`, whose sample is `sample`, or None if it has no significant one."""
    offsets = []
    screening_planes = [sample.projection, *sample.planes]
    for axis in (1, 2):
        if image.shape[axis] < parameters.min_line_length or image.shape[3 - axis] < _STRIP_LINE_COUNT:
            continue
        offset = _estimate_offset(screening_planes, axis, parameters.screening_voxel_count, parameters)
        if offset.score < parameters.min_screening_score or abs(offset.offset_px) < parameters.min_screening_offset_px:
            continue
        max_plane_count = max(1, parameters.estimation_pool_voxel_count // image[0].size)
        planes = [to_finite_array(image[index]) for index in select_plane_indices(len(image), max_plane_count)]
        offset = _estimate_offset(planes, axis, parameters.estimation_voxel_count, parameters)
        if offset.score >= parameters.min_score and abs(offset.offset_px) >= parameters.min_offset_px:
            offsets.append(offset)
    return max(offsets, key=lambda offset: offset.score, default=None)


def align_scan_lines(
    image: Pixels, offset: ScanOffset, parameters: ScanOffsetParameters = DEFAULT_SCAN_OFFSET_PARAMETERS
) -> None:
    """Remove `offset` from the (z, y, x) `image` in place, by moving its odd and its even lines towards each other.

    The whole pixels of the offset need no interpolation. Each set of lines is interpolated by half of the remainder,
    at most 0.25 px, so the two kernels are mirror images and filter the noise alike. Line ends are replicated.
    """
    whole_offset = round(offset.offset_px)
    remainder = offset.offset_px - whole_offset
    even_shift = -(whole_offset // 2)
    shifts = ((even_shift, -remainder / 2), (even_shift + whole_offset, remainder / 2))
    line_length = image.shape[offset.axis]
    for plane in image if offset.axis == 2 else image.mT:
        for parity, (whole_shift, fractional_shift) in enumerate(shifts):
            lines = plane[parity::2].take(np.arange(line_length) + whole_shift, axis=1, mode="clip")
            if abs(remainder) >= parameters.min_fractional_shift_px:
                lines = _interpolate_lines(lines, fractional_shift)
            plane[parity::2] = lines


def _interpolate_lines(lines: Pixels, shift_px: float) -> Floats:
    """Return (line, pixel) `lines` at each index + `shift_px`, within their range, and rounded if they are integers."""
    distances = np.arange(-_LANCZOS_RADIUS, _LANCZOS_RADIUS + 1) - shift_px
    kernel = np.sinc(distances) * np.sinc(distances / _LANCZOS_RADIUS) * (abs(distances) < _LANCZOS_RADIUS)
    values = to_finite_array(lines)
    shifted = ndimage.correlate1d(values, kernel / kernel.sum(), mode="nearest").clip(values.min(), values.max())
    return shifted if lines.dtype.kind == "f" else np.rint(shifted)


def _estimate_offset(planes: list[Floats], axis: int, voxel_count: int, parameters: ScanOffsetParameters) -> ScanOffset:
    """Return the lag along `axis` at which odd and even lines correlate best, in `voxel_count` voxels of `planes`.

    An oblique structure is displaced one way in the next line and the other way in the previous one. So in an image
    with no offset, the correlation of a line with the sum of both is symmetric, which the score tests.
    """
    strips, strip_indices = _select_strips([plane if axis == 2 else plane.T for plane in planes], voxel_count)
    gradients = np.diff(strips)
    gradients /= abs(gradients).max() or 1
    max_lag_px = min(parameters.max_offset_px, strips.shape[-1] / 4)
    fft_length = fft.next_fast_len(strips.shape[-1] + int(max_lag_px), real=True)
    frequencies = (2 * np.pi * fft.rfftfreq(fft_length)).astype(np.float32)
    spectra = fft.rfft(gradients, fft_length) * np.exp(-((frequencies * parameters.gradient_sigma_px) ** 2) / 2)
    odd_spectra = spectra[:, 1:-1:2]
    even_spectra = spectra[:, :-2:2] + spectra[:, 2::2]

    correlation = fft.irfft((odd_spectra * even_spectra.conj()).sum((0, 1)), round(fft_length / _LAG_STEP_PX))
    max_lag_index = int(max_lag_px / _LAG_STEP_PX)
    lag_indices = np.arange(-max_lag_index, max_lag_index + 1)
    offset_px = float(lag_indices[correlation[lag_indices].argmax()] * _LAG_STEP_PX)

    # The even lines shifted by the offset, less the same lines shifted by its negative.
    differences = fft.irfft(even_spectra * (-2j * np.sin(frequencies * offset_px)), fft_length)
    asymmetries = fft.irfft(odd_spectra, fft_length) * differences
    return ScanOffset(axis, offset_px, _compute_score(asymmetries, strip_indices, parameters))


def _compute_score(asymmetries: Floats, strip_indices: Ints, parameters: ScanOffsetParameters) -> float:
    """Return the sum of the (strip, odd line, pixel) `asymmetries` over its standard error, without the top lines."""
    block_starts = np.arange(0, asymmetries.shape[-1], parameters.block_size_px)
    block_sums = np.add.reduceat(asymmetries, block_starts, axis=-1).reshape(-1, len(block_starts))
    odd_line_count = asymmetries.shape[1]
    line_indices = (odd_line_count * strip_indices[:, None] + np.arange(odd_line_count)).ravel()
    line_sums = np.bincount(line_indices, block_sums.sum(1))
    top_lines = np.argsort(-abs(line_sums))[: parameters.ignored_line_count]
    block_sums = block_sums[~np.isin(line_indices, top_lines)].astype(float)
    standard_error = np.linalg.norm(block_sums)
    return float(block_sums.sum() / standard_error) if standard_error else 0


def _select_strips(planes: list[Floats], voxel_count: int) -> tuple[Floats, Ints]:
    """Return the strips of the (line, pixel) `planes` that vary most along their lines, as (strip, line, pixel).

    The second result is the (strip,) index of each within its plane.
    """
    line_count, line_length = planes[0].shape
    strip_count = line_count // _STRIP_LINE_COUNT
    strips = [plane[: strip_count * _STRIP_LINE_COUNT].reshape(strip_count, _STRIP_LINE_COUNT, -1) for plane in planes]
    profiles = np.concatenate([np.ones(_STRIP_LINE_COUNT, np.float32) @ plane_strips for plane_strips in strips])
    binned_profiles = np.add.reduceat(profiles, np.arange(0, line_length, _PROFILE_BIN_SIZE), axis=1)[:, :-1]
    contrasts = np.diff(binned_profiles).std(1, dtype=float)
    selected_count = max(1, voxel_count // (_STRIP_LINE_COUNT * line_length))
    plane_indices, strip_indices = np.divmod(np.argsort(-contrasts)[:selected_count], strip_count)
    selected = [strips[plane][strip] for plane, strip in zip(plane_indices, strip_indices, strict=True)]
    return np.array(selected), strip_indices
