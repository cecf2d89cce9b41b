"""The demo stack: a phantom with a valve and typical clutter."""

from core.domain.stack import Stack
from core.synthetic.parameters import DyePattern, PhantomParameters
from core.synthetic.phantom import make_phantom

PIXEL_UM = 0.8
DEMO_PARAMETERS = PhantomParameters(
    seed=3,
    axis=2,
    radius_px=40,
    wall_px=7,
    length_px=320,
    z_step_px=2,
    aspect_ratio=1.15,
    lobe_amplitude=0.03,
    thickness_log_std=0.12,
    centerline_slope=0.1,
    valve_position_radii=0,
    dye_pattern=DyePattern.PATCHY,
    grain_contrast=0.15,
    gap_count=2,
    loose_tissue_level=0.2,
    fat_cell_count=4,
    debris_count=25,
    deep_transmission=0.5,
    blur_z_px=1.8,
    photon_count=25,
    saturation=0.5,
)


def make_demo_stack() -> Stack:
    """Render `DEMO_PARAMETERS` as a stack of one channel, which is the same on every call."""
    voxel_size_um = (PIXEL_UM * DEMO_PARAMETERS.z_step_px, PIXEL_UM, PIXEL_UM)
    return Stack(make_phantom(DEMO_PARAMETERS).image[None], voxel_size_um, "Synthetic demo vessel", "the demo")
