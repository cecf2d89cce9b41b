"""Reading the projects and checkpoints of format versions 1 and 2 into the present data model.

Version 2 only added optional items to version 1, so one reader serves both. The constants here describe released
files, and must not follow later changes to the networks or the messages.
"""

import re
from dataclasses import replace

import h5py

from core.domain.channels import ChannelSelection
from core.domain.checkpoint import Checkpoint, NetworkWeights
from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.network import VesselNetwork
from core.domain.project import Project
from core.domain.run import Run
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.io.hdf5 import list_numbered_items, read_attributes, read_finite_array
from core.io.segment_groups import read_annotation, read_segment_geometry
from core.utils.arrays import Floats

_EMISSION_CONFIG = {"inputs": 18, "widths": (16, 32, 64, 80), "outputs": 6, "depth": 4, "row_summary": True}
_APPEARANCES = ("bright", "dark", "filled", "lining")
"""By the index that a checkpoint stored."""
_CONSTANT_NOTES = {
    "It was not where the stack before had it, so it may be another vessel.": DiagnosticCode.SERIES_DISCONTINUITY,
    "A pin lies off this vessel, and is not applied.": DiagnosticCode.CONSTRAINT_OFF_SEGMENT,
    "Pins put the wall outside its thickness range, and they win.": DiagnosticCode.CONSTRAINT_OUTSIDE_THICKNESS_RANGE,
}


def migrate_project(file: h5py.File, stack: Stack) -> Project:
    """Read a project or recovery `file`. It records only its latest search, which becomes the run of all segments."""
    image_attributes = read_attributes(file["image"])
    checkpoint = migrate_checkpoint(file["model"]) if "model" in file else None
    run = Run(
        settings=Settings.from_dict(read_attributes(file["settings"])),
        channels=ChannelSelection(image_attributes["channels"], image_attributes.get("outer_channels", ())),
        checkpoint_sha256=checkpoint.sha256 if checkpoint else None,
        program_version=read_attributes(file)["written_by"],
    )
    run_id = 1
    segments = []
    for index in range(len(file["vessels"])):
        group = file[f"vessels/{index}"]
        diagnostics = tuple(map(parse_note, read_attributes(group)["notes"].splitlines()))
        segments.append(replace(read_segment_geometry(group), id=index + 1, run_id=run_id, diagnostics=diagnostics))
    return Project(
        stack,
        VesselNetwork.from_segments(segments),
        runs={run_id: run},
        checkpoints={checkpoint.sha256: checkpoint} if checkpoint else {},
        annotations=tuple(map(read_annotation, list_numbered_items(file, "tracings"))),
    )


def parse_note(note: str) -> Diagnostic:
    """Return the diagnostic for a sentence that a search or an edit stored."""
    if note in _CONSTANT_NOTES:
        return Diagnostic(_CONSTANT_NOTES[note])
    if match := re.fullmatch(r"There is another vessel at the seed (-?\d+),(-?\d+),(-?\d+)\.", note):
        z, y, x = map(int, match.groups())
        return Diagnostic(DiagnosticCode.OTHER_VESSEL, {"z": z, "y": y, "x": x})
    if match := re.match(r"([\d.e+-]+) µm at the (start|end) is tied onto a pipette", note):
        return Diagnostic(DiagnosticCode.PIPETTE_TRIMMED, {"length_um": float(match[1]), "end": match[2]})
    if match := re.match(r"Only (\d+)% of the circumference is in the stack", note):
        is_completed = "completed as a circle" in note
        code = DiagnosticCode.PARTLY_IMAGED_COMPLETED if is_completed else DiagnosticCode.PARTLY_IMAGED_OPEN
        return Diagnostic(code, {"imaged_fraction": int(match[1]) / 100})
    return Diagnostic(DiagnosticCode.NOTE, {"text": note})


def migrate_checkpoint(group: h5py.Group) -> Checkpoint:
    """Read a checkpoint that stored everything as arrays, with a prefix per network and no architecture."""
    attributes = read_attributes(group)
    arrays = {key: read_finite_array(group[key]) for key in group}

    networks = {}
    # The bundled detector has taken the place of the lumen network.
    _pop_weights(arrays, "lumen")
    if weights := _pop_weights(arrays, "emission"):
        networks["emission"] = NetworkWeights("unet", _EMISSION_CONFIG, weights)
    if "patch_length" in arrays:
        config = {"patch_length": int(arrays.pop("patch_length").item())}
        for role in ("inner", "outer"):
            networks[role] = NetworkWeights("patch_cnn", config, _pop_weights(arrays, role))

    calibration: dict[str, str | float | bool] = {}
    for key in ("diffusion", "bright_wall"):
        if key in arrays:
            calibration[key] = bool(arrays.pop(key).item())
    if "appearance" in arrays:
        calibration["appearance"] = _APPEARANCES[int(arrays.pop("appearance").item())]
    if "thickness_um" in arrays:
        calibration["min_thickness_um"], calibration["max_thickness_um"] = arrays.pop("thickness_um").tolist()

    return Checkpoint(
        method=str(attributes["method"]),
        networks=networks,
        arrays=arrays,
        calibration=calibration,
        description=str(attributes["description"]),
        name=str(attributes.get("name", "")),
    )


def _pop_weights(arrays: dict[str, Floats], role: str) -> dict[str, Floats]:
    """Remove the entries with the prefix `role` from `arrays`, and return them without the prefix."""
    prefix = f"{role}."
    return {key.removeprefix(prefix): arrays.pop(key) for key in list(arrays) if key.startswith(prefix)}
