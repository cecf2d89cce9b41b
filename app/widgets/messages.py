"""Wording the messages of `core` for the window."""

from core.domain.parameter_names import format_label, replace_parameter_names

_DESCRIPTIONS = {
    "axes": "a letter",
    "checkpoint": "the Model menu",
    "region": "a smaller region when you open it",
    "sample_medium": "the sample's medium in the Stack panel",
    "voxel_size_um": "the voxel size in the Stack panel",
}
"""For the parameters that have no single field in the window."""


def format_for_window(message: object) -> str:
    """Return `message` with each parameter that it mentions replaced by the label of its field."""
    text = replace_parameter_names(
        str(message), lambda name, value: _DESCRIPTIONS.get(name) or format_label(name, value)
    )
    # A description may have become the start of the sentence.
    return text[:1].upper() + text[1:] if str(message).startswith("`") else text
