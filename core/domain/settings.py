"""The settings of a search or a training run. Each is declared once, with what forms and files need to know of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from math import inf, isfinite
from typing import Any, Self

from core.domain.enums import Appearance, DecoderKind, MissingSide, PipetteHandling, Toggle, TransitionTrainer
from core.domain.methods import DEFAULT_METHOD, METHODS, Method
from core.utils.arrays import Triple
from core.utils.errors import InputError, ParameterError

PATCH_LENGTHS = (20, 40, 60, 80)


@dataclass(frozen=True)
class SettingSpec:
    """Describes a field of `Settings`. Its value is one of `choices`, a number within `range`, or else a voxel."""

    key: str
    """Its name in files. It must not change once it is released."""
    label: str
    help: str
    choices: tuple[str | int, ...] = ()
    range: tuple[float, float] | None = None
    is_integer: bool = False
    unit: str = ""
    is_basic: bool = False
    """False for the settings that only experts need."""
    affects_search: bool = True
    affects_training: bool = False
    name: str = ""
    """The name of the field."""
    default: Any = None

    @property
    def method_names(self) -> tuple[str, ...]:
        """The methods that use the setting. One that no method lists as specific is common to all."""
        names = tuple(method.name for method in METHODS.values() if self.name in method.specific_settings)
        return names or tuple(METHODS)


def _declare_setting(default: object, key: str, label: str, help: str, **attributes: Any) -> Any:
    return field(default=default, metadata={"spec": SettingSpec(key, label, help, **attributes)})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A value of None leaves the choice to the method, the checkpoint or the stack."""

    method: str = _declare_setting(
        DEFAULT_METHOD.name,
        "method",
        "Method",
        "How the walls are found.",
        choices=tuple(METHODS),
        affects_training=True,
    )
    axis: str | None = _declare_setting(
        None,
        "axis",
        "Sections across",
        "Use the image planes along this axis. Automatic follows the vessel through any bend.",
        choices=tuple("zyx"),
        affects_training=True,
    )
    seed_zyx: Triple | None = _declare_setting(
        None, "seed_zyx", "Seed", "A voxel inside the lumen, counted from 0. It picks the vessel.", is_basic=True
    )
    appearance: Appearance | None = _declare_setting(
        None,
        "appearance",
        "Appearance",
        "A bright or a dark wall has two borders. A filled lumen or a thin lining has one, and no thickness.",
        choices=tuple(Appearance),
        is_basic=True,
    )
    missing_side: MissingSide = _declare_setting(
        MissingSide.OPEN,
        "missing_side",
        "Side not imaged",
        "Leave it open, or complete it as a circle. That gives areas and solids, but they are partly assumed.",
        choices=tuple(MissingSide),
    )
    pipettes: PipetteHandling = _declare_setting(
        PipetteHandling.TRIM,
        "pipettes",
        "Ends on a pipette",
        "What to do with an end that is tied down.",
        choices=tuple(PipetteHandling),
    )
    smoothness: float = _declare_setting(
        1.0,
        "smoothness",
        "Smoothness",
        "Raise it for a noisy stack; lower it to follow fine bumps.",
        range=(0.1, 10),
        is_basic=True,
    )
    min_thickness_um: float | None = _declare_setting(
        None,
        "min_thickness_um",
        "Thinnest wall",
        "The wall is nowhere thinner.",
        range=(0.001, 1e6),
        unit="µm",
        is_basic=True,
    )
    max_thickness_um: float | None = _declare_setting(
        None,
        "max_thickness_um",
        "Thickest wall",
        "The wall is nowhere thicker.",
        range=(0.001, 1e6),
        unit="µm",
        is_basic=True,
    )
    diffusion: Toggle | None = _declare_setting(
        None,
        "diffusion",
        "Diffusion",
        "Vessel-enhancing diffusion first. Automatic is as the model was trained, or else on for all but tuned.",
        choices=tuple(Toggle),
        affects_training=True,
    )
    trainer: TransitionTrainer | None = _declare_setting(
        None,
        "trainer",
        "Trainer",
        "Whose transition probabilities to use; a model holds all three. Automatic is the paper's choice.",
        choices=tuple(TransitionTrainer),
    )
    decoder: DecoderKind | None = _declare_setting(
        None,
        "decoder",
        "Decoder",
        "How each section is solved. Only the coupled one heeds the thickness. Automatic is the paper's choice.",
        choices=tuple(DecoderKind),
    )
    rbf_center_count: int = _declare_setting(
        42,
        "rbf_centres",
        "RBF centres",
        "Normal lines per border.",
        range=(8, 180),
        is_integer=True,
        affects_training=True,
    )
    polar_row_count: int | None = _declare_setting(
        None,
        "polar_rows",
        "Polar radius",
        "The polar image's height. Automatic is 200, or 1.5 radii for a vessel that would not fit.",
        range=(20, 2000),
        is_integer=True,
        unit="px",
        affects_training=True,
    )
    polar_column_count: int = _declare_setting(
        1257,
        "polar_columns",
        "Polar angles",
        "The polar image's width.",
        range=(90, 6284),
        is_integer=True,
        affects_training=True,
    )
    from_angle_deg: float | None = _declare_setting(
        None,
        "from_angle_deg",
        "From angle",
        "Where an open border starts, as the polar view counts.",
        range=(-360, 360),
        unit="°",
    )
    to_angle_deg: float | None = _declare_setting(
        None,
        "to_angle_deg",
        "To angle",
        "Where an open border ends, going on past 360 if need be.",
        range=(-360, 720),
        unit="°",
    )
    state_count: int | None = _declare_setting(
        None,
        "states",
        "States",
        "Per normal line. Automatic is 101, and 41 for oss-hmm.",
        range=(11, 301),
        is_integer=True,
        affects_search=False,
        affects_training=True,
    )
    patch_length: int = _declare_setting(
        60,
        "patch_length",
        "Patch length",
        "Along the normal line. Patches are 20 px wide.",
        choices=PATCH_LENGTHS,
        unit="px",
        affects_search=False,
        affects_training=True,
    )
    training_step_count: int | None = _declare_setting(
        None,
        "training_steps",
        "Training steps",
        "Batches that each network learns from. Automatic is 300; for tuned, 600, or 200 from corrections.",
        range=(10, 100_000),
        is_integer=True,
        affects_search=False,
        affects_training=True,
    )

    def __post_init__(self) -> None:
        for spec in SETTING_SPECS:
            value = getattr(self, spec.name)
            if value is None:
                continue
            self._validate_value(spec, value)
            if spec.choices:
                # A string from a file or a command becomes the enum member that it equals.
                object.__setattr__(self, spec.name, spec.choices[spec.choices.index(value)])
        if self.min_thickness_um and self.max_thickness_um and self.min_thickness_um > self.max_thickness_um:
            reason = f"must not exceed `max_thickness_um` ({self.max_thickness_um:g})"
            raise ParameterError("min_thickness_um", self.min_thickness_um, reason)
        if self.state_count and self.state_count % 2 == 0:
            reason = "must be odd, so that one state lies on the previous border"
            raise ParameterError("state_count", self.state_count, reason)

    def _validate_value(self, spec: SettingSpec, value: Any) -> None:
        if spec.choices and value not in spec.choices:
            raise ParameterError(spec.name, value, f"must be one of {', '.join(map(str, spec.choices))}")
        if spec.range and not spec.range[0] <= value <= spec.range[1]:
            raise ParameterError(spec.name, value, f"must be from {spec.range[0]:g} to {spec.range[1]:g}")
        if value != spec.default and self.method not in spec.method_names:
            raise InputError(f"`{spec.name}` is not a setting of the method {self.method}.")

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Invert `to_dict`. An absent setting takes its default, and an unknown key raises `KeyError`."""
        names = {spec.key: spec.name for spec in SETTING_SPECS}
        return cls(**{names[key]: value for key, value in values.items()})

    def to_dict(self) -> dict[str, Any]:
        """Return the settings that the method uses, by `SettingSpec.key`."""
        return {spec.key: getattr(self, spec.name) for spec in SETTING_SPECS if self.method in spec.method_names}

    def with_method(self, method_name: str) -> Self:
        """Change the method, and keep the settings that the new method also uses."""
        values = {spec.name: getattr(self, spec.name) for spec in SETTING_SPECS if method_name in spec.method_names}
        values["method"] = method_name
        return type(self)(**values)

    @property
    def method_spec(self) -> Method:
        return METHODS[self.method]

    @property
    def arc_deg(self) -> tuple[float, float] | None:
        """The ascending start and end angles of an open border, or None for a closed one. An unset angle is 0°."""
        start_deg = self.from_angle_deg or 0
        span_deg = ((self.to_angle_deg or 0) - start_deg) % 360
        return (start_deg, start_deg + span_deg) if span_deg else None

    def get_thickness_range_px(self, pixel_um: float, default_px: tuple[float, float]) -> tuple[float, float]:
        """Return the minimum and maximum thickness. A limit from `default_px` yields to one that is set."""
        min_px = self.min_thickness_um / pixel_um if self.min_thickness_um else None
        max_px = self.max_thickness_um / pixel_um if self.max_thickness_um else None
        return min_px or min(default_px[0], max_px or inf), max_px or max(default_px[1], min_px or 0)


SETTING_SPECS: tuple[SettingSpec, ...] = tuple(
    replace(setting.metadata["spec"], name=setting.name, default=setting.default) for setting in fields(Settings)
)


def parse_triple(text: str) -> Triple:
    """Parse "Z,Y,X"."""
    try:
        z, y, x = map(float, text.split(","))
    except ValueError:
        raise InputError(f"{text!r} is not three numbers in the form Z,Y,X.") from None
    if not isfinite(z + y + x):
        raise InputError(f"{text!r} is not three finite numbers.")
    return z, y, x
