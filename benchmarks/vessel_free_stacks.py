"""Stacks that contain no vessel, and that a search must refuse. They do not use the generator of the training data."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from core.domain.stack import Stack
from core.utils.arrays import Floats, Pixels

_SHAPE_ZYX = (48, 160, 160)
_SPACING_UM = (2.0, 1.0, 1.0)
_BLUR_SIGMA_UM = (1.5, 0.8, 0.8)
_SIGNAL_PHOTON_COUNT = 60
_BACKGROUND_PHOTON_COUNT = 3
_MEMBRANE_THICKNESS_UM = 2


def render_vessel_free_stack(name: str, seed: int = 0) -> Stack:
    """Render the stack `name`, a key of `VESSEL_FREE_RENDERERS`, with the random `seed`."""
    image = VESSEL_FREE_RENDERERS[name](np.random.default_rng(seed))
    return Stack(image.astype(np.uint16)[None], _SPACING_UM, name)


def _render_blank(rng: np.random.Generator) -> Pixels:
    return np.full(_SHAPE_ZYX, rng.integers(200))


def _render_white_noise(rng: np.random.Generator) -> Pixels:
    return rng.normal(1000, 100, _SHAPE_ZYX)


def _render_poisson_noise(rng: np.random.Generator) -> Pixels:
    return rng.poisson(_BACKGROUND_PHOTON_COUNT, _SHAPE_ZYX)


def _render_smoothed_noise(rng: np.random.Generator, sigma_um: float = 3) -> Pixels:
    noise = ndimage.gaussian_filter(rng.normal(size=_SHAPE_ZYX), np.divide(sigma_um, _SPACING_UM), mode="wrap")
    return 1000 + 100 * noise / noise.std()


def _render_nuclei(rng: np.random.Generator) -> Pixels:
    """Render solid spheres with radii of 4 to 7 µm."""
    distances_um = _compute_sphere_distances(rng, radius_range_um=(4, 7), max_count=150)
    return _acquire_image(rng, np.clip(0.5 - distances_um, 0, 1))


def _render_hollow_cells(rng: np.random.Generator) -> Pixels:
    """Render spherical membranes with radii of 8 to 16 µm."""
    distances_um = _compute_sphere_distances(rng, radius_range_um=(8, 16), max_count=40)
    return _acquire_image(rng, _compute_membrane_density(distances_um))


def _render_packed_membranes(rng: np.random.Generator) -> Pixels:
    """Render the faces of Voronoi cells that are about 20 µm wide."""
    centers_um, _ = _sample_spheres(rng, radius_range_um=(8, 8), max_count=1000)
    distances_um, indices = KDTree(centers_um).query(_compute_voxel_positions(), k=2)
    separations_um = np.linalg.norm(centers_um[indices[..., 1]] - centers_um[indices[..., 0]], axis=-1)
    face_distances_um = (distances_um[..., 1] ** 2 - distances_um[..., 0] ** 2) / (2 * separations_um)
    return _acquire_image(rng, _compute_membrane_density(face_distances_um))


VESSEL_FREE_RENDERERS: dict[str, Callable[[np.random.Generator], Pixels]] = {
    "blank": _render_blank,
    "white-noise": _render_white_noise,
    "poisson-noise": _render_poisson_noise,
    "smoothed-noise": _render_smoothed_noise,
    "nuclei": _render_nuclei,
    "hollow-cells": _render_hollow_cells,
    "packed-membranes": _render_packed_membranes,
}


def _compute_voxel_positions() -> Floats:
    """Return the (z, y, x, 3) position of each voxel in µm."""
    return np.moveaxis(np.indices(_SHAPE_ZYX), 0, -1) * np.array(_SPACING_UM)


def _sample_spheres(
    rng: np.random.Generator, radius_range_um: tuple[float, float], max_count: int, attempt_count: int = 2000
) -> tuple[Floats, Floats]:
    """Return the (sphere, 3) centers and (sphere,) radii of at most `max_count` spheres that do not overlap."""
    centers_um = rng.random((attempt_count, 3)) * np.multiply(_SHAPE_ZYX, _SPACING_UM)
    radii_um = rng.uniform(*radius_range_um, attempt_count)
    accepted: list[int] = []
    for index in range(attempt_count):
        separations_um = np.linalg.norm(centers_um[accepted] - centers_um[index], axis=1)
        if len(accepted) < max_count and (separations_um > radii_um[accepted] + radii_um[index]).all():
            accepted.append(index)
    return centers_um[accepted], radii_um[accepted]


def _compute_sphere_distances(rng: np.random.Generator, radius_range_um: tuple[float, float], max_count: int) -> Floats:
    """Return the (z, y, x) signed distance in µm to the nearest surface of random spheres. It is negative inside."""
    centers_um, radii_um = _sample_spheres(rng, radius_range_um, max_count)
    distances_um, indices = KDTree(centers_um).query(_compute_voxel_positions(), k=3)
    return (distances_um - radii_um[indices]).min(-1)


def _compute_membrane_density(distances_um: Floats) -> Floats:
    """Return the dye density, from 0 to 1, at `distances_um` from the middle of a membrane."""
    return np.clip(0.5 + _MEMBRANE_THICKNESS_UM / 2 - abs(distances_um), 0, 1)


def _acquire_image(rng: np.random.Generator, dye_density: Floats) -> Pixels:
    """Blur the (z, y, x) `dye_density`, and return photon counts."""
    intensity = ndimage.gaussian_filter(dye_density, np.divide(_BLUR_SIGMA_UM, _SPACING_UM))
    return rng.poisson(_BACKGROUND_PHOTON_COUNT + _SIGNAL_PHOTON_COUNT * intensity)
