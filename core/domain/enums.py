"""The enumerations of the data model. Their values are stored in files."""

from enum import IntEnum, IntFlag, StrEnum

from core.utils.arrays import Bools, Ints


class PointStatus(IntEnum):
    MEASURED = 0
    INFERRED = 1
    """The wall has no dye there, or lies outside the stack."""
    SET_BY_USER = 2
    FROM_SIDES = 3
    """The wall shows, but blur in z hides its thickness, which is inferred from the side walls."""
    NOT_IMAGED = 4
    """It lies outside the stack on the missing side of a partly imaged vessel, and only continues the border."""

    @classmethod
    def get_measured_mask(cls, status: Ints) -> Bools:
        """Return which entries of `status` show in the image or were set by the user."""
        return (status != cls.INFERRED) & (status != cls.NOT_IMAGED)

    @classmethod
    def get_inferred_mask(cls, status: Ints) -> Bools:
        """Return which entries of `status` are inferred in any way."""
        return (status == cls.INFERRED) | (status == cls.FROM_SIDES) | (status == cls.NOT_IMAGED)


class SectionFlag(IntFlag):
    """What a method detected in a section, or what the user set on it."""

    BLURRED = 1
    """The wall is so thin that blur decides its thickness."""
    BRANCH = 2
    ACCEPTED = 4
    EXCLUDED = 8


class EndReason(StrEnum):
    """Why a segment ends where it does."""

    BOUNDARY = "boundary"
    """It leaves the stack."""
    NO_EVIDENCE = "no_evidence"
    """The vessel no longer shows: it ends blindly, or its stain fades."""
    JUNCTION = "junction"
    """It meets a vessel of a very different width, or no arm of a junction continues it."""
    LOOP = "loop"
    """It returns to itself."""
    AXIS = "axis"
    """It turns away from the axis that the sections are bound to."""
    PATH = "path"
    """The user's path ends."""
    TRIM = "trim"
    """The user has trimmed it."""
    PIPETTE = "pipette"
    """The part that is tied onto a pipette is trimmed."""


class Appearance(StrEnum):
    BRIGHT = "bright"
    DARK = "dark"
    FILLED = "filled"
    LINING = "lining"

    @property
    def has_bright_lumen(self) -> bool:
        return self in (Appearance.DARK, Appearance.FILLED)

    @property
    def label(self) -> str:
        single_border_labels = {Appearance.FILLED: "filled lumen", Appearance.LINING: "thin lining"}
        return single_border_labels.get(self, f"{self} wall")


class MissingSide(StrEnum):
    """How to treat the part of the circumference that lies outside the stack."""

    OPEN = "open"
    CIRCLE = "circle"


class PipetteHandling(StrEnum):
    TRIM = "trim"
    KEEP = "keep"


class Toggle(StrEnum):
    ON = "on"
    OFF = "off"


class TransitionTrainer(StrEnum):
    S_EXCESS = "s-excess"
    VITERBI = "viterbi"
    BAUM_WELCH = "baum-welch"


class DecoderKind(StrEnum):
    COUPLED_S_EXCESS = "coupled-s-excess"
    S_EXCESS = "s-excess"
    VITERBI = "viterbi"
