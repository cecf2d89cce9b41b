"""The views of the current section, in Cartesian and in polar coordinates."""

from app.views.section_views.cartesian import SectionView
from app.views.section_views.polar import PolarView

__all__ = ["PolarView", "SectionView"]
