"""The VTK scene of the 3D view, rendered offscreen. Only the rendering process imports this module."""

import numpy as np
import vtkmodules.vtkRenderingOpenGL2
import vtkmodules.vtkRenderingVolumeOpenGL2  # noqa: F401 (both register the OpenGL classes)
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkUnsignedCharArray
from vtkmodules.vtkCommonDataModel import vtkPiecewiseFunction, vtkPlane, vtkPolyData
from vtkmodules.vtkFiltersSources import vtkPlaneSource
from vtkmodules.vtkRenderingCore import (
    vtkActor,
    vtkCellPicker,
    vtkLightKit,
    vtkPolyDataMapper,
    vtkRenderer,
    vtkRenderWindow,
    vtkTexture,
    vtkVolume,
)
from vtkmodules.vtkRenderingVolume import vtkFixedPointVolumeRayCastMapper

from app.rendering import colors
from app.rendering.frame import RenderedFrame
from app.rendering.modes import WallColoring
from app.rendering.vtk_data import create_vtk_image, create_vtk_surface
from app.rendering.wall_colors import compute_wall_colors
from core.domain.segment import VesselSegment
from core.meshing.border_mesh import mesh_border
from core.utils.arrays import Floats, Pixels

_INNER_BORDER = 0
_OUTER_BORDER = 1

# These two limit the triangle count to what software OpenGL renders at an interactive rate.
_MAX_SECTION_COUNT = 128
_POINT_STRIDE = 2

_VOLUME_TRANSFER_FUNCTION = ((0, 0, 0.3), (50, 0, 0.4), (255, 0.25, 1))
"""Control points of (intensity, opacity, gray level)."""
_VOLUME_RAY_SPACING_PX = 2

_MAX_UP_COSINE = 0.7
"""If the vessel's direction has a y component of at least this, -x points up instead of -y."""
_CAMERA_AXIAL_OFFSET = 0.6
"""The camera's offset towards the vessel's first end, relative to its sideways distance."""
_CAMERA_UPWARD_OFFSET = 0.3
_CAMERA_MARGIN_FACTOR = 1.25
"""The ratio of the viewport's extent to the walls' after a reset."""
_CLIP_AXIAL_REJECTION = 0.99
"""The fraction of the view direction's axial component that is removed to give the clipping plane's normal.

It is below 1 so that the normal is nonzero when the camera looks along the vessel.
"""


class Scene:
    """The walls, the section plane, the volume and the camera.

    Arguments and results are z, y, x, whereas VTK is x, y, z. `app.rendering.commands` documents the parameters.
    """

    def __init__(self) -> None:
        self._renderer = vtkRenderer()
        self._renderer.SetBackground(*np.divide(colors.BACKGROUND, 255))
        self._renderer.SetUseOIT(False)
        self._camera = self._renderer.GetActiveCamera()
        # Without perspective, one scale bar is valid at every depth.
        self._camera.ParallelProjectionOn()
        vtkLightKit().AddLightsToRenderer(self._renderer)
        self._window = vtkRenderWindow()
        self._window.SetOffScreenRendering(True)
        self._window.SetMultiSamples(0)
        self._window.AddRenderer(self._renderer)

        self._wall_mappers = [vtkPolyDataMapper() for _ in colors.BORDERS]
        self._inner_wall = self._add_wall_actor(_INNER_BORDER)
        # The outer wall's back faces stay opaque, so that red and yellow do not blend into a uniform orange.
        self._outer_wall_back = self._add_wall_actor(_OUTER_BORDER)
        self._outer_wall_back.GetProperty().FrontfaceCullingOn()
        self._outer_wall_front = self._add_wall_actor(_OUTER_BORDER)
        self._outer_wall_front.GetProperty().BackfaceCullingOn()
        self._clipping_plane = vtkPlane()

        self._section_plane = vtkPlaneSource()
        self._section_outline = self._add_section_actor()
        self._section_outline.GetProperty().SetColor(*np.divide(colors.HANDLE, 255))
        self._section_outline.GetProperty().SetRepresentationToWireframe()
        self._section_image = self._add_section_actor()

        self._volume = vtkVolume()
        self._volume.PickableOff()

        self.is_mirrored = False
        """Whether z is reversed. That reflection is one of the image, left to right, combined with a rotation."""
        self._value_range: tuple[float, float] | None = None
        self._picked_point_um: Floats | None = None
        self._outermost_vertices_xyz: Floats = np.zeros((1, 3))

    def _add_wall_actor(self, border: int) -> vtkActor:
        actor = vtkActor()
        actor.SetMapper(self._wall_mappers[border])
        self._renderer.AddActor(actor)
        material = actor.GetProperty()
        material.SetColor(*np.divide(colors.BORDERS[border], 255))
        material.SetAmbient(0.15)
        material.SetSpecular(0.15)
        material.SetSpecularPower(20)
        return actor

    def _add_section_actor(self) -> vtkActor:
        mapper = vtkPolyDataMapper()
        mapper.SetInputConnection(self._section_plane.GetOutputPort())
        actor = vtkActor()
        actor.SetMapper(mapper)
        actor.PickableOff()
        actor.VisibilityOff()
        actor.GetProperty().LightingOff()
        self._renderer.AddActor(actor)
        return actor

    def show_walls(self, segment: VesselSegment, coloring: WallColoring, color_table: Pixels | None) -> None:
        section_count = min(len(segment), _MAX_SECTION_COUNT)
        section_indices = np.linspace(0, len(segment) - 1, section_count).round().astype(int)
        segment = segment.select_sections(section_indices, slice(None, None, _POINT_STRIDE))
        wall_colors = None if color_table is None else compute_wall_colors(segment, coloring, color_table)
        self._value_range = wall_colors.value_range if wall_colors else None
        # A segment with a single border must not keep the previous segment's outer wall.
        self._wall_mappers[_OUTER_BORDER].SetInputDataObject(vtkPolyData())
        for border, mapper in enumerate(self._wall_mappers[: segment.border_count]):
            mesh = mesh_border(segment, border)
            vertex_colors = wall_colors.vertex_colors[:, border].reshape(-1, 3) if wall_colors else None
            mapper.SetInputDataObject(create_vtk_surface(mesh.vertices, mesh.triangles, vertex_colors))
            self._outermost_vertices_xyz = mesh.vertices

    def show_section(self, corners_um: Floats, image: Pixels | None, *, is_outline_visible: bool) -> None:
        corners_xyz = corners_um[:, ::-1]
        self._section_plane.SetOrigin(*corners_xyz[0])
        self._section_plane.SetPoint1(*corners_xyz[1])
        self._section_plane.SetPoint2(*corners_xyz[2])
        self._clipping_plane.SetOrigin(*corners_xyz[1:].mean(axis=0))
        self._section_outline.SetVisibility(is_outline_visible)
        self._section_image.SetVisibility(image is not None)
        if image is not None:
            texture = vtkTexture()
            texture.SetInputData(create_vtk_image(image[None]))
            texture.InterpolateOn()
            self._section_image.SetTexture(texture)

    def show_volume(self, voxels: Pixels | None, spacing_um: Floats) -> None:
        self._renderer.RemoveVolume(self._volume)
        if voxels is None:
            return
        min_spacing_um = float(spacing_um.min())
        image = create_vtk_image(voxels)
        image.SetSpacing(*spacing_um[::-1])
        mapper = vtkFixedPointVolumeRayCastMapper()
        mapper.SetInputData(image)
        mapper.AutoAdjustSampleDistancesOff()
        mapper.SetImageSampleDistance(_VOLUME_RAY_SPACING_PX)
        mapper.SetSampleDistance(min_spacing_um)
        self._volume.SetMapper(mapper)

        opacity_function = vtkPiecewiseFunction()
        gray_function = vtkPiecewiseFunction()
        for intensity, opacity, gray_level in _VOLUME_TRANSFER_FUNCTION:
            opacity_function.AddPoint(intensity, opacity)
            gray_function.AddPoint(intensity, gray_level)
        volume_property = self._volume.GetProperty()
        volume_property.SetColor(gray_function)
        volume_property.SetScalarOpacity(opacity_function)
        volume_property.SetScalarOpacityUnitDistance(min_spacing_um)
        volume_property.SetInterpolationTypeToLinear()
        self._renderer.AddVolume(self._volume)

    def set_wall_style(self, inner_opacity: float, outer_opacity: float, *, is_clipped: bool) -> None:
        self._inner_wall.GetProperty().SetOpacity(inner_opacity)
        self._outer_wall_front.GetProperty().SetOpacity(outer_opacity)
        self._outer_wall_back.SetVisibility(outer_opacity > 0)
        for mapper in self._wall_mappers:
            mapper.RemoveAllClippingPlanes()
            if is_clipped:
                mapper.AddClippingPlane(self._clipping_plane)

    def resize_viewport(self, width_px: int, height_px: int) -> None:
        self._window.SetSize(width_px, height_px)

    def reset_camera(self, vessel_direction: Floats) -> None:
        """View the walls from the side, offset towards one end so that the lumen is visible."""
        tangent = vessel_direction[::-1] / np.linalg.norm(vessel_direction)
        up = np.array([0, -1, 0] if abs(tangent[1]) < _MAX_UP_COSINE else [-1, 0, 0])
        position = np.cross(tangent, up) - _CAMERA_AXIAL_OFFSET * tangent + _CAMERA_UPWARD_OFFSET * up
        self._camera.SetFocalPoint(0, 0, 0)
        self._camera.SetPosition(*position)
        self._camera.SetViewUp(*up)
        self._renderer.ResetCamera()

        width_px, height_px = self._window.GetSize()
        screen_offsets_um = (self._outermost_vertices_xyz - self._camera.GetFocalPoint()) @ self._get_screen_axes()
        half_width_um, half_height_um = abs(screen_offsets_um).max(axis=0)
        required_half_height_um = max(half_width_um * height_px / width_px, half_height_um)
        self._camera.SetParallelScale(_CAMERA_MARGIN_FACTOR * required_half_height_um)

    def move_camera(self, right_deg: float, down_deg: float, zoom_factor: float) -> None:
        self._camera.Azimuth(right_deg if self.is_mirrored else -right_deg)
        self._camera.Elevation(down_deg)
        self._camera.OrthogonalizeViewUp()
        self._camera.Zoom(zoom_factor)

    def pick_point(self, column: float, row: float) -> None:
        width_px, height_px = self._window.GetSize()
        if self.is_mirrored:
            column = width_px - column
        picker = vtkCellPicker()
        if picker.Pick(column, height_px - row, 0, self._renderer):
            self._picked_point_um = np.array(picker.GetPickPosition())[::-1]

    def render_frame(self) -> RenderedFrame:
        """Render the scene. A picked point is returned in one frame only."""
        self._orient_clipping_plane()
        self._renderer.ResetCameraClippingRange()
        self._window.Render()
        pixels = self._read_pixels()
        screen_axes = self._get_screen_axes()
        if self.is_mirrored:
            pixels = pixels[:, ::-1].copy()
            screen_axes[:, 0] *= -1
            screen_axes[2] *= -1
        frame = RenderedFrame(
            pixels=pixels,
            height_um=2 * self._camera.GetParallelScale(),
            screen_axes=screen_axes,
            value_range=self._value_range,
            picked_point_um=self._picked_point_um,
        )
        self._picked_point_um = None
        return frame

    def _orient_clipping_plane(self) -> None:
        """Make the clipping plane parallel to the vessel, and otherwise facing the camera."""
        view_direction = np.array(self._camera.GetDirectionOfProjection())
        tangent = np.array(self._section_plane.GetNormal())
        normal = view_direction - _CLIP_AXIAL_REJECTION * (view_direction @ tangent) * tangent
        self._clipping_plane.SetNormal(*normal)

    def _read_pixels(self) -> Pixels:
        """Return the framebuffer as (row, column, RGB), top row first."""
        width_px, height_px = self._window.GetSize()
        buffer = vtkUnsignedCharArray()
        self._window.GetPixelData(0, 0, width_px - 1, height_px - 1, 1, buffer, 0)
        return vtk_to_numpy(buffer).reshape(height_px, width_px, 3)[::-1].copy()

    def _get_screen_axes(self) -> Floats:
        """Return (3, 2): the rightward and downward screen components of the x, y and z unit vectors."""
        matrix = self._camera.GetViewTransformMatrix()
        return np.array([[matrix.GetElement(0, axis), -matrix.GetElement(1, axis)] for axis in range(3)])
