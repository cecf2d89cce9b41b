"""Writing and identifying VTK's XML PolyData files."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from core.utils.arrays import Floats, Ints, Pixels


def write_polydata(
    path: Path, points: Floats, cells: Ints, point_arrays: Mapping[str, Pixels], cell_arrays: Mapping[str, Pixels]
) -> None:
    """Write (point, 3) `points`, with named arrays that have a value per point or per cell.

    `cells` holds point indices: (triangle, 3) for a surface, or (point,) for one polyline.
    """
    # VTK is slow to import, and an STL export without a centerline does not need it.
    from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
    from vtkmodules.vtkCommonCore import vtkPoints
    from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    vtk_points = vtkPoints()
    vtk_points.SetData(numpy_to_vtk(points, deep=True))
    vtk_cells = vtkCellArray()
    vtk_cells.SetData(cells.shape[-1], numpy_to_vtkIdTypeArray(cells.astype(np.int64).ravel(), deep=True))
    polydata = vtkPolyData()
    polydata.SetPoints(vtk_points)
    if cells.ndim == 2:
        polydata.SetPolys(vtk_cells)
    else:
        polydata.SetLines(vtk_cells)
    for attributes, arrays in ((polydata.GetPointData(), point_arrays), (polydata.GetCellData(), cell_arrays)):
        for name, values in arrays.items():
            vtk_array = numpy_to_vtk(values, deep=True)
            vtk_array.SetName(name)
            attributes.AddArray(vtk_array)

    # VTK only logs a failure to write a file, such as a full disk, so Python writes it and raises `OSError`.
    writer = vtkXMLPolyDataWriter()
    writer.SetInputData(polydata)
    writer.SetDataModeToBinary()
    writer.WriteToOutputStringOn()
    writer.Write()
    path.write_text(writer.GetOutputString(), encoding="ascii")


def read_array_names(path: Path) -> set[str]:
    """Return the names of the point and cell arrays in `path` that are stored inline, as `write_polydata` stores them.

    ParaView and VTK's defaults append the arrays instead, so a file that the user has saved with them has none.
    """
    piece_children = ElementTree.parse(path).iterfind("PolyData/Piece/*")
    attribute_groups = [element for element in piece_children if element.tag in ("PointData", "CellData")]
    return {array.attrib["Name"] for group in attribute_groups for array in group if array.get("format") == "binary"}
