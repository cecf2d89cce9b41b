"""The tuning numbers of vessel-enhancing diffusion. The symbols are those of Manniesing et al. (2006)."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class DiffusionParameters:
    """The vesselness constants assume intensities that span about 0 to 1."""

    scales_px: tuple[float, ...] = (1.0, 2.0, 4.0)
    """The standard deviations of the Gaussians at which the Hessian is computed."""
    alpha: float = 0.5
    """The width of the vesselness term that suppresses plates."""
    beta: float = 0.5
    """The width of the vesselness term that suppresses blobs."""
    gamma: float = 0.1
    """The width of the vesselness term that suppresses weak curvature, such as that of noise."""
    smoothness_constant: float = 1e-6
    """c, which makes the vesselness differentiable where the eigenvalues approach zero."""

    axial_diffusivity: float = 25.0
    """Omega: the diffusivity along a tube of vesselness 1. Away from tubes, the diffusivity is 1."""
    radial_diffusivity: float = 0.01
    """Epsilon: the diffusivity across such a tube."""
    sensitivity: float = 5.0
    """s: the diffusivities depend on the vesselness to the power of 1 / s."""
    total_time_px2: float = 0.5
    """The diffusion time. The default blurs by 1 px away from tubes, and by 5 px along them."""
    cycle_count: int = 2
    """The number of cycles of fast explicit diffusion into which `total_time_px2` is divided."""
    stability_factor: float = 1.8
    """The numerator of the longest stable time step, which is inversely proportional to the diffusivity."""

    contrast_percentiles: tuple[float, float] = (1, 99.9)
    """The percentiles of the intensity whose difference is scaled to 1."""
    contrast_plane_count: int = 16
    """The largest number of planes from which `contrast_percentiles` are computed."""
    max_tile_shape: tuple[int, int, int] = (128, 171, 171)
    """In voxels. With its margins, a tile stays under the 32 MiB above which glibc maps new memory for every array."""
    tile_margin_px: float = 18
    """The distance by which each tile is extended on every side before it is diffused."""
    vesselness_chunk_voxel_count: int = 40_000
    """The approximate size of the chunks for which the intermediate arrays of the vesselness fit the CPU cache."""


DEFAULT_DIFFUSION_PARAMETERS = DiffusionParameters()
