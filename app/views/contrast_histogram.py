"""The histogram with which the user sets an image's contrast."""

import pyqtgraph as pg

_WIDTH_PX = 24


class ContrastHistogram(pg.HistogramLUTItem):  # type: ignore[misc]
    """A histogram of `image` with two draggable levels, and without pyqtgraph's gradient editor."""

    def __init__(self, image: pg.ImageItem) -> None:
        # The gradient editor imports pyplot to list its color maps, which would take a third of the start-up time.
        original_list_maps = pg.colormap.listMaps
        pg.colormap.listMaps = lambda source=None: []
        super().__init__(image, fillHistogram=True)
        pg.colormap.listMaps = original_list_maps

        self.gradient.hide()
        self.vb.setMinimumWidth(_WIDTH_PX)
        self.vb.setMaximumWidth(_WIDTH_PX)
        self.fillHistogram(True, color=(150, 156, 168))
        self.region.setBrush(255, 255, 255, 25)
        self.region.setHoverBrush(255, 255, 255, 45)
        self.axis.setStyle(maxTickLevel=0)
        self.setToolTip("Drag the two lines to set the contrast.")

    def paint(self, *_: object) -> None:
        """Omit the lines that connect the levels to the hidden gradient editor."""
