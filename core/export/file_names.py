"""The parts of file names that several exports share."""

MESH_BODY_NAMES = ("inner", "outer", "lumen", "wall")
"""The two borders and the two solids. Each is the stem of a mesh file."""
CENTERLINE_STEM = "centreline"
SEGMENT_SUFFIX_PATTERN = r"-(?:[2-9]|[1-9]\d+)"
"""A regular expression for the results of `get_segment_suffix` that are not empty."""


def get_segment_suffix(segment_id: int) -> str:
    """Return the text that distinguishes the file names of a segment. It is empty for the id 1."""
    return "" if segment_id == 1 else f"-{segment_id}"
