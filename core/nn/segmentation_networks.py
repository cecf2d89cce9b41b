"""The trained parts of the default method, ready for inference."""

from dataclasses import dataclass
from math import inf
from typing import Self

from core.domain.checkpoint import Checkpoint
from core.domain.enums import Appearance
from core.domain.methods import CNN_GRAPH_CUT
from core.imaging.search_rays import STATE_COUNT
from core.nn.unet import UNet
from core.utils.arrays import Floats

_IDENTITY_CALIBRATION = (1, 1)


@dataclass(frozen=True)
class SegmentationNetworks:
    emission: UNet
    transition: Floats
    """(border, state, state): the arc weights of the s-excess graph."""
    appearance: Appearance | None = None
    """Set by fine-tuning. The bundled checkpoint accepts every appearance."""
    thickness_um: tuple[float, float] = (0, inf)
    """The minimum and maximum wall thickness, also set by fine-tuning."""
    error_calibration: tuple[float, float] = _IDENTITY_CALIBRATION
    """The scale and the exponent that turn the standard deviation of the predicted error, in px, into the true one."""

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        """Raise `InputError` if `checkpoint` lacks a part."""
        calibration = checkpoint.calibration
        with checkpoint.report_mismatch():
            return cls(
                emission=UNet.from_weights(checkpoint.networks["emission"]),
                transition=checkpoint.arrays["transition"].reshape(2, STATE_COUNT, STATE_COUNT).astype(float),
                appearance=Appearance(str(calibration["appearance"])) if "appearance" in calibration else None,
                thickness_um=(
                    float(calibration.get("min_thickness_um", 0)),
                    float(calibration.get("max_thickness_um", inf)),
                ),
                error_calibration=(
                    float(calibration.get("error_scale", 1)),
                    float(calibration.get("error_exponent", 1)),
                ),
            )

    def to_checkpoint(self) -> Checkpoint:
        calibration: dict[str, str | float] = {}
        if self.error_calibration != _IDENTITY_CALIBRATION:
            calibration["error_scale"], calibration["error_exponent"] = self.error_calibration
        if self.appearance:
            calibration["appearance"] = self.appearance.value
            calibration["min_thickness_um"], calibration["max_thickness_um"] = self.thickness_um
        return Checkpoint(
            method=CNN_GRAPH_CUT.name,
            networks={"emission": self.emission.to_weights()},
            arrays={"transition": self.transition},
            calibration=calibration,
        )
