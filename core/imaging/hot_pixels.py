"""Hot pixels, which are too bright in every plane, and spikes, which are too bright in one.

Both are impulses: brighter than noise can make a pixel, and sharper than the optics can image a structure.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from core.imaging.noise_model import NoiseModel
from core.imaging.plane_sample import PlaneSample, to_finite_array
from core.utils.arrays import Bools, Floats, Ints, Pixels

_WINDOW_OFFSETS = np.array([(row, column) for row in range(-2, 3) for column in range(-2, 3) if row or column])
"""(24, 2): the other pixels of a 5 × 5 window."""
_ADJACENT_MASK = abs(_WINDOW_OFFSETS).max(1) == 1
_ADJACENT_OFFSETS = _WINDOW_OFFSETS[_ADJACENT_MASK]
MIN_PLANE_SIZE = 5
"""The number of rows and of columns that the functions of this module need."""


@dataclass(frozen=True, kw_only=True)
class ImpulseParameters:
    """A pixel's height is its excess over the median of its 5 × 5 window."""

    min_height_to_signal: float = 1
    """The smallest height of an impulse in a single plane, as a multiple of `NoiseModel.signal`."""
    coincidence_exponent: float = 0.75
    """An impulse in each of n planes may be lower by n to this power. The minimum of n samples of noise shrinks with
    an exponent of 0.5 if it is Gaussian, and of 1 if it is exponential."""
    max_halo_fraction: float = 0.2
    """All but one of the adjacent pixels are below this fraction of an impulse's height."""
    min_intensity_ratio: float = 2
    """Above the background, an impulse is this many times as bright as those pixels."""
    max_cluster_size: int = 8
    """A window may hold this many impulses, if they meet the two stricter limits below."""
    cluster_height_factor: float = 4
    """The smallest height of a cluster, as a multiple of that of a single impulse."""
    max_cluster_halo_fraction: float = 0.025
    """The rest of a cluster's window is below this fraction of its height."""
    min_coincidence_plane_count: int = 4
    """Sparse photons do not hit the same pixel in this many planes."""
    max_axial_fraction: float = 0.25
    """In the previous and the next plane, a spike is below this fraction of its height."""


DEFAULT_IMPULSE_PARAMETERS = ImpulseParameters()


def find_hot_pixels(
    sample: PlaneSample, noise_model: NoiseModel, parameters: ImpulseParameters = DEFAULT_IMPULSE_PARAMETERS
) -> Ints:
    """Return the (pixel, 2) row and column of each pixel that is an impulse throughout the planes of `sample`."""
    plane_count = len(sample.planes)
    min_height = _compute_min_height(noise_model, parameters) / plane_count**parameters.coincidence_exponent
    if plane_count < parameters.min_coincidence_plane_count:
        min_height = max(min_height, noise_model.photon_bound)
    mean_plane = sample.planes.mean(0)
    pixels = _find_impulses(mean_plane, noise_model.background, min_height, parameters)
    levels = np.median(mean_plane[_get_window_indices(pixels, mean_plane.shape)], axis=1)
    return pixels[sample.planes[:, *pixels.T].min(0) - levels > min_height]


def find_spikes(
    image: Pixels,
    sample: PlaneSample,
    noise_model: NoiseModel,
    parameters: ImpulseParameters = DEFAULT_IMPULSE_PARAMETERS,
) -> dict[int, Ints]:
    """Return the (pixel, 2) row and column of the spikes in the (z, y, x) `image`, by the index of their plane.

    Every plane is searched only if a spike shows in the projection of `sample` or in the middle plane. Rare spikes
    show in the first, and those that are frequent enough to fill it show in the second.
    """
    min_height = max(_compute_min_height(noise_model, parameters), noise_model.photon_bound)

    def find_in_plane(plane_index: int) -> Ints:
        plane = to_finite_array(image[plane_index])
        pixels = _find_impulses(plane, noise_model.background, min_height, parameters)
        return pixels[_is_confined_to_plane(image, np.full(len(pixels), plane_index), pixels, parameters)]

    peak_pixels = _find_impulses(sample.projection, noise_model.background, min_height, parameters)
    peak_planes = to_finite_array(image[:, *peak_pixels.T]).argmax(0)
    has_projected_spike = _is_confined_to_plane(image, peak_planes, peak_pixels, parameters).any()
    if not has_projected_spike and not find_in_plane(len(image) // 2).size:
        return {}
    return {index: pixels for index in range(len(image)) if (pixels := find_in_plane(index)).size}


def interpolate_pixels(planes: Pixels, pixels: Ints) -> None:
    """In each of the (plane, y, x) `planes`, set the (pixel, 2) `pixels` to the median of the other adjacent pixels."""
    rows, columns = _get_window_indices(pixels, planes.shape[1:], _ADJACENT_OFFSETS)
    defect_mask = np.zeros(planes.shape[1:], bool)
    defect_mask[*pixels.T] = True
    # An adjacent defect is read at the nearest pixel that is none.
    if defect_mask[rows, columns].any():
        nearest = ndimage.distance_transform_edt(defect_mask, return_distances=False, return_indices=True)
        rows, columns = nearest[:, rows, columns]
    for plane in planes:
        medians = np.median(plane[rows, columns], axis=1)
        plane[*pixels.T] = medians if plane.dtype.kind == "f" else np.rint(medians)


def _compute_min_height(noise_model: NoiseModel, parameters: ImpulseParameters) -> float:
    return max(noise_model.noise_bound, parameters.min_height_to_signal * noise_model.signal)


def _find_impulses(plane: Floats, background: float, min_height: float, parameters: ImpulseParameters) -> Ints:
    """Return the (pixel, 2) row and column of the impulses of the (y, x) `plane` that are higher than `min_height`."""
    if not min_height:
        return np.empty((0, 2), int)
    pixels = _find_steep_pixels(plane, (1 - parameters.max_halo_fraction) * min_height)
    values = plane[*pixels.T]
    windows = plane[_get_window_indices(pixels, plane.shape)]
    sorted_windows = np.sort(windows)
    levels = sorted_windows[:, len(_WINDOW_OFFSETS) // 2]
    heights = values - levels

    def is_isolated(halos: Floats, max_halo_fraction: float) -> Bools:
        is_sharp = halos - levels < max_halo_fraction * heights
        min_values = background + parameters.min_intensity_ratio * (halos - background)
        return is_sharp & (values > min_values)

    pair_halos = np.sort(windows[:, _ADJACENT_MASK])[:, -2]
    is_single_or_pair = is_isolated(pair_halos, parameters.max_halo_fraction) & (heights > min_height)
    is_cluster = is_isolated(sorted_windows[:, -parameters.max_cluster_size], parameters.max_cluster_halo_fraction)
    is_cluster &= heights > parameters.cluster_height_factor * min_height
    return _reject_flanks(plane, pixels[is_single_or_pair | is_cluster])


def _reject_flanks(plane: Floats, pixels: Ints) -> Ints:
    """Return those of the (pixel, 2) `pixels` that have no brighter neighbor in `plane` other than one of `pixels`."""
    rows, columns = _get_window_indices(pixels, plane.shape, _ADJACENT_OFFSETS)
    is_brighter = plane[rows, columns] > plane[*pixels.T, None]
    is_candidate = np.isin(rows * plane.shape[1] + columns, pixels @ (plane.shape[1], 1))
    return pixels[(is_candidate | ~is_brighter).all(1)]


def _find_steep_pixels(plane: Floats, min_step: float) -> Ints:
    """Return the (pixel, 2) pixels of `plane` that exceed one of their 4 neighbors by `min_step`."""
    padded = np.pad(plane, 1, mode="edge")
    vertical_minima = np.minimum(padded[:-2, 1:-1], padded[2:, 1:-1])
    horizontal_minima = np.minimum(padded[1:-1, :-2], padded[1:-1, 2:])
    steep_mask = plane - np.minimum(vertical_minima, horizontal_minima) > min_step
    return np.column_stack(np.divmod(np.flatnonzero(steep_mask), plane.shape[1]))


def _is_confined_to_plane(image: Pixels, plane_indices: Ints, pixels: Ints, parameters: ImpulseParameters) -> Bools:
    """Return which of the (pixel, 2) impulses `pixels`, in the planes `plane_indices`, are not in adjacent planes."""
    rows, columns = _get_window_indices(pixels, image.shape[1:])

    def measure_heights(indices: Ints) -> Floats:
        levels = np.median(to_finite_array(image[indices[:, None], rows, columns]), axis=1)
        return to_finite_array(image[indices, *pixels.T]) - levels

    max_heights = parameters.max_axial_fraction * measure_heights(plane_indices)
    is_confined = np.ones(len(pixels), bool)
    for adjacent_indices in (plane_indices - 1, plane_indices + 1):
        clipped_indices = adjacent_indices.clip(0, len(image) - 1)
        is_confined &= (clipped_indices == plane_indices) | (measure_heights(clipped_indices) < max_heights)
    return is_confined


def _get_window_indices(pixels: Ints, shape: tuple[int, ...], offsets: Ints = _WINDOW_OFFSETS) -> tuple[Ints, Ints]:
    """Return the (pixel, offset) rows and columns at `offsets` from `pixels`, mirrored at the edges of `shape`."""
    last_indices = np.subtract(shape, 1)
    indices = last_indices - abs(last_indices - abs(pixels[:, None] + offsets))
    return indices[..., 0], indices[..., 1]
