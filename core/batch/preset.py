"""The configuration that a batch applies to each of its stacks."""

from dataclasses import dataclass, field, replace
from math import isclose
from pathlib import Path
from typing import NamedTuple, Self

from core.domain.channels import ChannelSelection
from core.domain.checkpoint import Checkpoint
from core.domain.refraction import calibrate_stack
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.domain.stack import Stack, VoxelSize, resolve_index
from core.io.hdf5 import FileKind, get_format_version, open_file
from core.utils.errors import InputError

type ChannelSelector = str | int
"""A channel's name, its number from 1, or a string that joins several of these with "+"."""

_FIRST_FORMAT_WITH_UNSET_Z_FACTOR = 3
_OBJECTIVE_TOLERANCE = 0.005
"""Files of different formats round an objective's refractive index and aperture differently."""


class Objective(NamedTuple):
    """The properties of an objective that determine a z factor. None is unknown."""

    immersion_index: float | None
    numerical_aperture: float | None


@dataclass(frozen=True)
class Preset:
    """A `RunConfig` and a calibration, in a form that does not depend on the order of a stack's channels."""

    settings: Settings = field(default_factory=Settings)
    checkpoint: Checkpoint | None = None
    """None selects the method's bundled checkpoint."""
    channels: tuple[ChannelSelector, ...] = ()
    """The channels to sum. If there are none, a stack must have a single channel."""
    outer_channels: tuple[ChannelSelector, ...] = ()
    """The channels to sum for the outer border, if it has separate ones."""
    voxel_size_um: VoxelSize | None = None
    """Overrides the voxel size that each file records."""
    z_factor: float | None = None
    z_factor_objective: Objective | None = None
    """The objective for which `z_factor` holds. None means all."""
    sample_index: float | None = None
    """The refractive index of the sample's medium. Unless `z_factor` is set, it gives each stack its own factor."""

    @classmethod
    def from_config(cls, stack: Stack, config: RunConfig, project_path: Path | None = None) -> Self:
        """Generalize `config` and the z factor of `stack`. The seed and the voxel size are specific to `stack`.

        `project_path` is the file that `stack` was loaded from, if any.
        """
        is_default_factor = stack.z_factor == 1 and project_path and _stores_default_z_factor(project_path)
        names = [_normalize_name(name) for name in stack.channel_names]
        has_unique_names = all(names) and len(set(names)) == len(stack.image)

        def get_selectors(indices: tuple[int, ...]) -> tuple[ChannelSelector, ...]:
            return tuple(stack.channel_names[index] if has_unique_names else index + 1 for index in indices)

        # The number of a stack's only channel does not identify a channel in another stack.
        is_channel_identifiable = has_unique_names or len(stack.image) > 1
        return cls(
            settings=replace(config.settings, seed_zyx=None),
            checkpoint=config.custom_checkpoint,
            channels=get_selectors(config.channels.inner) if is_channel_identifiable else (),
            outer_channels=get_selectors(config.channels.outer),
            z_factor=None if is_default_factor else stack.z_factor,
            z_factor_objective=Objective(stack.immersion_index, stack.numerical_aperture),
        )

    def with_refraction(self, z_factor: float | None, sample_index: float | None) -> Self:
        """Apply `z_factor` or `sample_index` to all stacks. If both are None, the preset is unchanged."""
        if z_factor is None and sample_index is None:
            return self
        return replace(self, z_factor=z_factor, z_factor_objective=None, sample_index=sample_index)

    def apply(self, stack: Stack) -> tuple[Stack, RunConfig]:
        """Return the calibrated `stack` and its configuration. Raises `InputError` if the preset does not fit."""
        inner_indices = _resolve_selectors(stack, self.channels)
        if not inner_indices:
            inner_indices = (resolve_index(stack.name, "channel", len(stack.image), None),)
        channels = ChannelSelection(inner_indices, _resolve_selectors(stack, self.outer_channels))
        calibrated_stack = calibrate_stack(stack, self.voxel_size_um, self._select_z_factor(stack), self.sample_index)
        return calibrated_stack, RunConfig(self.settings, channels, self.checkpoint)

    def _select_z_factor(self, stack: Stack) -> float | None:
        """Return `z_factor` if it holds for the objective of `stack`, and otherwise None.

        Raises `InputError` if the stack would then go uncorrected although the factor may well concern it.
        """
        objective = self.z_factor_objective
        if self.z_factor is None or not objective:
            return self.z_factor
        has_same_medium = _is_same_value(objective.immersion_index, stack.immersion_index)
        apertures = (objective.numerical_aperture, stack.numerical_aperture)
        if has_same_medium and (None in apertures or _is_same_value(*apertures)):
            return self.z_factor
        if self.z_factor != 1 and stack.shape_zyx[0] > 1 and (has_same_medium or not stack.immersion_index):
            raise InputError(
                f"{stack.name} does not record the objective for which the preset's z factor of {self.z_factor:g} "
                "holds. Set `sample_medium`, such as saline, or `z_factor`."
            )
        return None


def _is_same_value(first: float | None, second: float | None) -> bool:
    return isclose(first or 0, second or 0, abs_tol=_OBJECTIVE_TOLERANCE)


def _stores_default_z_factor(project_path: Path) -> bool:
    """Return whether `project_path` has a format that stores a z factor of 1 if the user has not set one."""
    if not project_path.exists():
        return False
    with open_file(project_path, FileKind.PROJECT) as file:
        return get_format_version(file) < _FIRST_FORMAT_WITH_UNSET_Z_FACTOR


def _normalize_name(name: str) -> str:
    return " ".join(name.split()).casefold()


def _resolve_selectors(stack: Stack, selectors: tuple[ChannelSelector, ...]) -> tuple[int, ...]:
    """Return the distinct channel indices that `selectors` denote in `stack`, in ascending order."""
    indices = {index for selector in selectors for index in _resolve_selector(stack, selector)}
    return tuple(sorted(indices))


def _resolve_selector(stack: Stack, selector: ChannelSelector) -> tuple[int, ...]:
    channel_count = len(stack.image)
    if isinstance(selector, int):
        return (resolve_index(stack.name, "channel", channel_count, selector),)
    # A name may itself be a number or contain "+", so the whole selector is tried as a name first.
    names = [_normalize_name(name) for name in stack.channel_names]
    selected_name = _normalize_name(selector)
    if names.count(selected_name) > 1:
        raise InputError(f"{stack.name} has several channels named {selector}. Choose one by its number.")
    if selected_name in names:
        return (names.index(selected_name),)
    if selector.strip().isdecimal():
        return _resolve_selector(stack, int(selector))
    terms = tuple(selector.split("+"))
    if len(terms) > 1 and all(term.strip() for term in terms):
        return _resolve_selectors(stack, terms)
    if channel_count == 1 and not any(names):
        return (0,)
    labels = ", ".join(stack.get_channel_label(index) for index in range(channel_count))
    raise InputError(f"{stack.name} has no channel named {selector}. Its channels are {labels}.")
