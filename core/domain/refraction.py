"""Correcting the z step where the refractive index of the objective's medium differs from the sample's."""

from math import asin, tan
from typing import NamedTuple

from core.domain.stack import WATER_INDEX, Stack, VoxelSize
from core.utils.errors import InputError, ParameterError


class SampleMedium(NamedTuple):
    label: str
    names: tuple[str, ...]
    """What `parse_sample_medium` accepts. The first is the one that messages list."""
    refractive_index: float


SAMPLE_MEDIA = (
    SampleMedium("Saline or water", ("saline", "water", "pbs", "buffer"), WATER_INDEX),
    SampleMedium("Glycerol mounting medium", ("glycerol",), 1.45),
    SampleMedium("Hardened mounting medium", ("hardened",), 1.52),
    SampleMedium("Solvent clearing (BABB, DBE, ECi)", ("solvent", "babb", "dbe", "eci"), 1.56),
)
SAMPLE_MEDIUM_CHOICES = f"{', '.join(medium.names[0] for medium in SAMPLE_MEDIA)}, or a refractive index"

_MIN_SAMPLE_INDEX = 1
_MAX_SAMPLE_INDEX = 1.8


def parse_sample_medium(text: str) -> float:
    """Return the refractive index that `text` is, or that of the medium which it names."""
    for medium in SAMPLE_MEDIA:
        if text.strip().casefold() in medium.names:
            return medium.refractive_index
    try:
        sample_index = float(text)
    except ValueError:
        raise ParameterError("sample_medium", text, f"must be {SAMPLE_MEDIUM_CHOICES}") from None
    if not _MIN_SAMPLE_INDEX <= sample_index <= _MAX_SAMPLE_INDEX:
        raise ParameterError("sample_medium", text, f"must be from {_MIN_SAMPLE_INDEX} to {_MAX_SAMPLE_INDEX}")
    return sample_index


def estimate_z_factor(stack: Stack, sample_index: float) -> float:
    """Return the z factor of `stack` for a sample of refractive index `sample_index`.

    It is the axial displacement of the objective's median ray, at half its numerical aperture (Diel, Lichtman and
    Richardson 2020). Without a recorded aperture it is the paraxial limit, the ratio of the two indices.
    """
    if stack.shape_zyx[0] == 1:
        return 1
    if not stack.immersion_index:
        raise InputError(
            f"{stack.name} does not record its objective's medium, so `sample_medium` cannot correct its z step. "
            "Set `z_factor` instead."
        )
    if not stack.numerical_aperture:
        return round(sample_index / stack.immersion_index, 3)
    # An aperture cannot exceed the index of the objective's medium, but some files record a wrong medium.
    median_aperture = min(stack.numerical_aperture, stack.immersion_index) / 2
    immersion_angle_rad = asin(median_aperture / stack.immersion_index)
    sample_angle_rad = asin(median_aperture / sample_index)
    return round(tan(immersion_angle_rad) / tan(sample_angle_rad), 3)


def calibrate_stack(
    stack: Stack, voxel_size_um: VoxelSize | None, z_factor: float | None, sample_index: float | None
) -> Stack:
    """Apply what the user has specified to `stack`. Each may be None, and `z_factor` precedes `sample_index`."""
    if z_factor is None and sample_index is not None:
        z_factor = estimate_z_factor(stack, sample_index)
    return stack.with_calibration(voxel_size_um or stack.voxel_size_um, z_factor)
