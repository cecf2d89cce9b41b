"""The inputs of a search, and the record that a project keeps of one."""

from dataclasses import dataclass, field, replace
from typing import Self

from core.domain.channels import ChannelSelection
from core.domain.checkpoint import Checkpoint
from core.domain.enums import Toggle
from core.domain.settings import SETTING_SPECS, Settings
from core.domain.stack import Stack
from core.utils.arrays import Triple
from core.utils.errors import InputError, ParameterError


@dataclass(frozen=True)
class RunConfig:
    """Everything besides the stack and the edits that determines the result of a search."""

    settings: Settings = field(default_factory=Settings)
    channels: ChannelSelection = field(default_factory=ChannelSelection)
    checkpoint: Checkpoint | None = None
    """None selects the method's bundled checkpoint, if it needs one."""

    @property
    def custom_checkpoint(self) -> Checkpoint | None:
        """The checkpoint, unless it is a bundled one."""
        return self.checkpoint if self.checkpoint and not self.checkpoint.is_bundled else None

    @property
    def uses_diffusion(self) -> bool:
        """The setting decides; without it, how the checkpoint was trained; without that, the method's default."""
        if self.settings.diffusion:
            return self.settings.diffusion is Toggle.ON
        calibration = self.checkpoint.calibration if self.checkpoint else {}
        return bool(calibration.get("diffusion", self.settings.method_spec.diffuses_by_default))

    def with_seed(self, seed_zyx: Triple | None) -> Self:
        return replace(self, settings=replace(self.settings, seed_zyx=seed_zyx))

    def has_same_solver(self, other: RunConfig) -> bool:
        """Return whether `other` solves a given section in the same way. Seeds and training settings are ignored."""
        names = [spec.name for spec in SETTING_SPECS if spec.affects_search and spec.name != "seed_zyx"]
        if any(getattr(self.settings, name) != getattr(other.settings, name) for name in names):
            return False
        hashes = {config.custom_checkpoint.sha256 if config.custom_checkpoint else None for config in (self, other)}
        return self.channels == other.channels and len(hashes) == 1

    def validate(self, stack: Stack) -> None:
        """Raise `InputError` if a search of `stack` cannot succeed, before any time is spent on it."""
        stack.get_spacing_um()
        self.channels.validate(stack)
        method = self.settings.method_spec
        if self.channels.is_per_border and not method.supports_per_border_channels:
            raise InputError(f"The method {method.name} cannot find each border on a channel of its own.")
        seed = self.settings.seed_zyx
        if seed and not all(-0.5 <= index <= size - 0.5 for index, size in zip(seed, stack.shape_zyx, strict=True)):
            last_voxel = ",".join(str(size - 1) for size in stack.shape_zyx)
            reason = f"that is outside the stack, whose last voxel is {last_voxel} (Z,Y,X)"
            raise ParameterError("seed_zyx", ",".join(f"{index:g}" for index in seed), reason)
        if self.checkpoint and self.checkpoint.method != method.name:
            raise InputError(f"The model is for the method {self.checkpoint.method}, not {method.name}.")


@dataclass(frozen=True)
class Run:
    """The provenance of one search. `settings` holds its method and its seed."""

    settings: Settings
    channels: ChannelSelection
    checkpoint_sha256: str | None
    """A key of `Project.checkpoints`."""
    program_version: str
