"""The commands that the window sends to the rendering process. This module imports neither Qt nor VTK.

To add a command, define a frozen dataclass that derives from `SceneCommand`, with a `phase` and an `apply` method.
Its fields must be picklable. All points and vectors are z, y, x.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import TYPE_CHECKING, ClassVar, override

from app.rendering.modes import WallColoring
from core.domain.segment import VesselSegment
from core.utils.arrays import Floats, Pixels

if TYPE_CHECKING:
    from app.rendering.scene import Scene


class Phase(IntEnum):
    """The order in which the commands of one frame are applied. Commands of the same phase must commute."""

    CONTENT = auto()
    VIEWPORT = auto()
    CAMERA_RESET = auto()
    """Depends on the walls' bounds and on the viewport's aspect ratio."""
    CAMERA_MOTION = auto()
    """Relative to the camera's pose after a reset."""
    QUERY = auto()
    """Reads the final state of the scene."""


class SceneCommand(ABC):
    """One operation on the scene."""

    phase: ClassVar[Phase]

    @abstractmethod
    def apply(self, scene: Scene) -> None:
        """Execute the command. This is called in the rendering process."""


def sort_commands(commands: Iterable[SceneCommand]) -> list[SceneCommand]:
    """Return `commands` in the order in which they must be applied."""
    return sorted(commands, key=lambda command: command.phase)


@dataclass(frozen=True)
class ShowWalls(SceneCommand):
    """Replace the wall surfaces."""

    phase = Phase.CONTENT

    segment: VesselSegment
    """Must have at least two sections."""
    coloring: WallColoring = WallColoring.PLAIN
    color_table: Pixels | None = None
    """(entry, RGB) uint8, from the lowest value to the highest. Without it the walls are plain."""

    @override
    def apply(self, scene: Scene) -> None:
        scene.show_walls(self.segment, self.coloring, self.color_table)


@dataclass(frozen=True)
class ShowSection(SceneCommand):
    """Move the section plane, and with it the origin of the clipping plane."""

    phase = Phase.CONTENT

    corners_um: Floats
    """(3, 3): the corners at the image's first pixel, at the end of its first row, and at that of its first column."""
    image: Pixels | None
    """(row, column) uint8 to draw on the plane, or None."""
    is_outline_visible: bool

    @override
    def apply(self, scene: Scene) -> None:
        scene.show_section(self.corners_um, self.image, is_outline_visible=self.is_outline_visible)


@dataclass(frozen=True)
class ShowVolume(SceneCommand):
    """Replace or remove the volume rendering."""

    phase = Phase.CONTENT

    voxels: Pixels | None
    """(z, y, x) uint8, or None to remove the volume."""
    spacing_um: Floats

    @override
    def apply(self, scene: Scene) -> None:
        scene.show_volume(self.voxels, self.spacing_um)


@dataclass(frozen=True)
class SetWallStyle(SceneCommand):
    """Set the walls' opacities, from 0 to 1, and their clipping."""

    phase = Phase.CONTENT

    inner_opacity: float
    outer_opacity: float
    is_clipped: bool
    """Whether the half of the vessel that is nearer to the camera is hidden."""

    @override
    def apply(self, scene: Scene) -> None:
        scene.set_wall_style(self.inner_opacity, self.outer_opacity, is_clipped=self.is_clipped)


@dataclass(frozen=True)
class SetHandedness(SceneCommand):
    """Show the specimen's handedness, although the scene's coordinates follow the stack's plane index."""

    phase = Phase.CONTENT

    is_z_descending: bool

    @override
    def apply(self, scene: Scene) -> None:
        scene.is_mirrored = self.is_z_descending


@dataclass(frozen=True)
class ResizeViewport(SceneCommand):
    """Set the size of the rendered image."""

    phase = Phase.VIEWPORT

    width_px: int
    height_px: int

    @override
    def apply(self, scene: Scene) -> None:
        scene.resize_viewport(self.width_px, self.height_px)


@dataclass(frozen=True)
class ResetCamera(SceneCommand):
    """Fit the walls into the viewport."""

    phase = Phase.CAMERA_RESET

    vessel_direction: Floats
    """(3,): a vector along the vessel, of any nonzero length."""

    @override
    def apply(self, scene: Scene) -> None:
        scene.reset_camera(self.vessel_direction)


@dataclass(frozen=True)
class MoveCamera(SceneCommand):
    """Rotate the scene about the focal point, and zoom. The defaults change nothing."""

    phase = Phase.CAMERA_MOTION

    right_deg: float = 0.0
    down_deg: float = 0.0
    zoom_factor: float = 1.0

    def combine(self, other: MoveCamera) -> MoveCamera:
        """Return one command with the summed angles and the multiplied zoom factors of both."""
        return MoveCamera(
            self.right_deg + other.right_deg, self.down_deg + other.down_deg, self.zoom_factor * other.zoom_factor
        )

    @override
    def apply(self, scene: Scene) -> None:
        scene.move_camera(self.right_deg, self.down_deg, self.zoom_factor)


@dataclass(frozen=True)
class PickPoint(SceneCommand):
    """Find the wall point under a pixel, which the frame returns as `picked_point_um`."""

    phase = Phase.QUERY

    column: float
    row: float
    """Counted from the top."""

    @override
    def apply(self, scene: Scene) -> None:
        scene.pick_point(self.column, self.row)
