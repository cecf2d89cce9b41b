"""Checkpoint files, which users know as models: plain arrays in HDF5, never pickles."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import h5py

from core.domain.checkpoint import Checkpoint, NetworkWeights
from core.domain.methods import Method
from core.domain.run import RunConfig
from core.io.hdf5 import (
    FORMAT_VERSION,
    FileKind,
    create_file,
    get_format_version,
    open_file,
    read_attributes,
    read_finite_array,
    write_array,
    write_attributes,
)
from core.io.migrations import migrate_checkpoint
from core.utils.arrays import Floats
from core.utils.errors import InputError
from resources import RESOURCE_DIRECTORY


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    with create_file(path, FileKind.CHECKPOINT) as file:
        write_checkpoint(checkpoint, file)


def load_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint file of any format version."""
    with open_file(path, FileKind.CHECKPOINT) as file:
        if get_format_version(file) < FORMAT_VERSION:
            return migrate_checkpoint(file)
        return read_checkpoint(file)


@cache
def load_bundled_checkpoint(method: Method) -> Checkpoint:
    """Return the checkpoint that comes with the program. Raise `InputError` if `method` has none."""
    if not method.bundled_checkpoint:
        raise InputError(f"The method {method.name} needs a model. Train one, and choose it with `checkpoint`.")
    return load_checkpoint(RESOURCE_DIRECTORY / method.bundled_checkpoint)


def resolve_checkpoint(config: RunConfig) -> RunConfig:
    """Return `config` with the bundled checkpoint, if its method needs a checkpoint and it has none."""
    method = config.settings.method_spec
    if config.checkpoint or not method.trainer:
        return config
    return replace(config, checkpoint=load_bundled_checkpoint(method))


def write_checkpoint(checkpoint: Checkpoint, group: h5py.Group) -> None:
    attributes = {
        "method": checkpoint.method,
        "description": checkpoint.description,
        "name": checkpoint.name or None,
        "sha256": checkpoint.sha256,
    }
    write_attributes(group, attributes)
    write_attributes(group.create_group("calibration"), checkpoint.calibration)
    write_attributes(group.create_group("metrics"), checkpoint.metrics)
    _write_arrays(group.create_group("arrays"), checkpoint.arrays)
    networks_group = group.create_group("networks")
    for role, network in checkpoint.networks.items():
        network_group = networks_group.create_group(role)
        write_attributes(network_group, {"architecture": network.architecture})
        write_attributes(network_group.create_group("config"), network.config)
        _write_arrays(network_group.create_group("weights"), network.weights)


def read_checkpoint(group: h5py.Group) -> Checkpoint:
    """Invert `write_checkpoint`. Raise `ValueError` if the content does not have the stored hash."""
    attributes = read_attributes(group)
    checkpoint = Checkpoint(
        method=str(attributes["method"]),
        networks={role: _read_network(network_group) for role, network_group in group["networks"].items()},
        arrays=_read_arrays(group["arrays"]),
        calibration=read_attributes(group["calibration"]),
        metrics=read_attributes(group["metrics"]),
        description=str(attributes["description"]),
        name=str(attributes.get("name", "")),
    )
    for key, value in checkpoint.calibration.items():
        if isinstance(value, float) and not value >= 0:
            raise ValueError(f"the model's {key} is {value:g}")
    if checkpoint.sha256 != attributes["sha256"]:
        raise ValueError("the model does not match its hash")
    return checkpoint


def _read_network(group: h5py.Group) -> NetworkWeights:
    architecture = str(read_attributes(group)["architecture"])
    return NetworkWeights(architecture, read_attributes(group["config"]), _read_arrays(group["weights"]))


def _write_arrays(group: h5py.Group, arrays: Mapping[str, Floats]) -> None:
    for key, array in arrays.items():
        write_array(group, key, array)


def _read_arrays(group: h5py.Group) -> dict[str, Floats]:
    return {key: read_finite_array(group[key]) for key in group}
