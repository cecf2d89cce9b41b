"""The views' colors. Those that appear together are distinguishable with red-green color blindness."""

type Color = tuple[int, ...]
"""Red, green, blue and optionally alpha, each from 0 to 255."""

BACKGROUND = (22, 24, 29)
"""The background of images, in the light theme too."""
TEXT = (200, 204, 212)
BORDERS = ((255, 221, 0), (240, 50, 45))
"""By border index: the inner border is yellow and the outer red, as in the papers."""
HANDLE = (70, 150, 255)
"""The seed, the point constraints and the centerline."""
REFERENCE = (60, 255, 190)
SINUS = (200, 140, 255)
PREVIEW = (255, 255, 255)
CURSOR = (*PREVIEW, 150)
"""The marker of the current section."""
CHANNELS = ((255, 0, 255), (0, 255, 0), (0, 170, 255), (255, 170, 0), (170, 170, 170))
"""By channel index, repeated cyclically."""
