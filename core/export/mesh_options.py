"""The options that all mesh formats share."""

from dataclasses import dataclass

from core.utils.errors import ParameterError

UM_PER_UNIT = {"um": 1.0, "mm": 1e3, "m": 1e6}
_MAX_EDGE_UM = 1_000_000
_MAX_EXTENSION_DIAMETERS = 50


@dataclass(frozen=True)
class MeshOptions:
    unit: str = "um"
    """The unit of the coordinates: a key of `UM_PER_UNIT`."""
    edge_um: float | None = None
    """The target edge length, whatever the unit. None derives it from the segment's radius."""
    extension_diameters: float = 0
    """The length of the straight flow extension at each end, in inner diameters."""
    ascii: bool = False
    """Whether STL is written as text, with a named solid per patch."""
    include_centerline: bool = False

    def __post_init__(self) -> None:
        if self.edge_um is not None and not 0 < self.edge_um <= _MAX_EDGE_UM:
            raise ParameterError("edge_um", self.edge_um, f"must be a positive number of µm, up to {_MAX_EDGE_UM}")
        if not 0 <= self.extension_diameters <= _MAX_EXTENSION_DIAMETERS:
            reason = f"must be from 0 to {_MAX_EXTENSION_DIAMETERS} diameters"
            raise ParameterError("extension_diameters", self.extension_diameters, reason)

    @property
    def um_per_unit(self) -> float:
        return UM_PER_UNIT[self.unit]
