"""The images that methods and trainers read: a stack's selected channels, without their acquisition artifacts."""

import weakref
from dataclasses import dataclass

from core.domain.channels import ChannelSelection
from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.stack import Stack
from core.imaging.hot_pixels import MIN_PLANE_SIZE, find_hot_pixels, find_spikes, interpolate_pixels
from core.imaging.noise_model import NoiseModel
from core.imaging.plane_sample import PlaneSample
from core.imaging.scan_offset import align_scan_lines, detect_scan_offset
from core.utils.arrays import Pixels


@dataclass(frozen=True)
class CorrectedImage:
    image: Pixels
    """(z, y, x), with the shape and the dtype of the original."""
    diagnostics: tuple[Diagnostic, ...] = ()
    """What was corrected. If it is empty, `image` is the original."""


type _Corrections = dict[tuple[int, ...], CorrectedImage | None]
"""By the indices of the summed channels. None stands for a clean image, which would keep its stack in memory."""

_corrections_by_image_id: dict[int, _Corrections] = {}


def correct_channels(stack: Stack, channels: ChannelSelection) -> list[CorrectedImage]:
    """Apply `correct_artifacts` to each image of `channels.sum_images(stack)`.

    The results are cached for as long as `stack.image` exists, so a later pin or search does not repeat the work.
    """
    corrections = _get_cached_corrections(stack.image)
    results = []
    for group in [channels.inner, channels.outer] if channels.is_per_border else [channels.inner]:
        result = corrections.get(group)
        if result is None:
            [image] = ChannelSelection(group).sum_images(stack)
            result = CorrectedImage(image) if group in corrections else correct_artifacts(image)
            corrections[group] = result if result.diagnostics else None
        results.append(result)
    return results


def correct_artifacts(image: Pixels) -> CorrectedImage:
    """Remove hot pixels, spikes and a bidirectional scan offset from a copy of the (z, y, x) `image`.

    If it has none of them, no copy is made.
    """
    if min(image.shape[1:]) < MIN_PLANE_SIZE:
        return CorrectedImage(image)
    diagnostics: list[Diagnostic] = []
    sample = PlaneSample.from_image(image)
    noise_model = NoiseModel.estimate(sample.planes)

    hot_pixels = find_hot_pixels(sample, noise_model)
    if hot_pixels.size:
        image = image.copy()
        interpolate_pixels(image, hot_pixels)
        sample = PlaneSample.from_image(image)
        diagnostics.append(Diagnostic(DiagnosticCode.HOT_PIXELS_CORRECTED, {"count": len(hot_pixels)}))

    if spikes := find_spikes(image, sample, noise_model):
        image = image if diagnostics else image.copy()
        for plane_index, pixels in spikes.items():
            interpolate_pixels(image[plane_index, None], pixels)
        sample = PlaneSample.from_image(image)
        diagnostics.append(Diagnostic(DiagnosticCode.SPIKES_CORRECTED, {"count": sum(map(len, spikes.values()))}))

    # Impulses come first, because they would dominate the correlation of lines, and interpolation would spread them.
    if offset := detect_scan_offset(image, sample):
        image = image if diagnostics else image.copy()
        align_scan_lines(image, offset)
        values: dict[str, float | str] = {"offset_px": round(offset.offset_px, 2), "axis": "zyx"[offset.axis]}
        diagnostics.append(Diagnostic(DiagnosticCode.SCAN_OFFSET_CORRECTED, values))
    return CorrectedImage(image, tuple(diagnostics))


def _get_cached_corrections(image: Pixels) -> _Corrections:
    """Return the cache of the (channel, z, y, x) `image`, which is compared by identity and referenced weakly."""
    if id(image) not in _corrections_by_image_id:
        weakref.finalize(image, _corrections_by_image_id.pop, id(image), None)
    return _corrections_by_image_id.setdefault(id(image), {})
