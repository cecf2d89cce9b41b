"""Converts NumPy arrays to VTK's data objects. Only the rendering process imports this module."""

from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkImageData, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkPolyDataNormals

from core.utils.arrays import Floats, Ints, Pixels


def create_vtk_image(voxels: Pixels) -> vtkImageData:
    """Return a copy of the (z, y, x) array `voxels`."""
    image = vtkImageData()
    image.SetDimensions(*voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.ravel(), deep=True))
    return image


def create_vtk_surface(vertices: Floats, triangles: Ints, vertex_colors: Pixels | None) -> vtkPolyData:
    """Return a surface with smooth normals.

    `vertices` is (vertex, xyz), `triangles` is (triangle, 3) vertex indices, and `vertex_colors` is (vertex, RGB).
    """
    points = vtkPoints()
    points.SetData(numpy_to_vtk(vertices, deep=True))
    cells = vtkCellArray()
    cells.SetData(3, numpy_to_vtkIdTypeArray(triangles.ravel(), deep=True))
    surface = vtkPolyData()
    surface.SetPoints(points)
    surface.SetPolys(cells)
    if vertex_colors is not None:
        surface.GetPointData().SetScalars(numpy_to_vtk(vertex_colors, deep=True))
    normals_filter = vtkPolyDataNormals()
    normals_filter.SetInputData(surface)
    normals_filter.SplittingOff()
    normals_filter.Update()
    return normals_filter.GetOutput()
