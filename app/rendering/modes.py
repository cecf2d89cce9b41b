"""The display modes of the 3D view."""

from enum import Enum, auto


class WallColoring(Enum):
    """The quantity that determines the color of the wall surfaces."""

    PLAIN = auto()
    """One color per border."""
    THICKNESS = auto()
    """The wall thickness. A segment with a single border has none, and is drawn as `PLAIN`."""
    CONFIDENCE = auto()


class ImageMode(Enum):
    """How the stack's intensities are displayed together with the walls."""

    HIDDEN = auto()
    SLICE = auto()
    """The image of the current section, on its plane."""
    VOLUME = auto()
    """A volume rendering of the whole stack."""
