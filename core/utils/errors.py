"""The exceptions that reach the user as a message. Any other exception is a bug.

A message refers to a parameter by its name in backticks, such as `voxel_size_um`. Each interface replaces the name
with its own, through `core.domain.parameter_names.replace_parameter_names`.
"""


class VesselWallError(Exception):
    """The base class. The message names the cause and the remedy."""


class InputError(VesselWallError):
    """A file or a parameter cannot be used."""


class ParameterError(InputError):
    """The `value` of `parameter` is invalid. `reason` states the requirement, such as "must be positive"."""

    def __init__(self, parameter: str, value: object, reason: str) -> None:
        super().__init__(parameter, value, reason)
        self.parameter = parameter
        self.value = value
        self.reason = reason

    def __str__(self) -> str:
        value = f"{self.value:g}" if isinstance(self.value, float) else self.value
        return f"`{self.parameter}` is {value}, but {self.reason}."


class AxesError(InputError):
    """A file does not name its dimensions."""


class NoVesselError(VesselWallError):
    """The search found no vessel."""


class OutputError(VesselWallError):
    """A result cannot be written."""


class FileConflictError(OutputError):
    """The file has changed since it was opened, so saving would overwrite those changes."""


class CancelledError(VesselWallError):
    """Raised by a progress callback to stop the job that called it."""
