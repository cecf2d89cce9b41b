"""A trained model as plain data, so that it can be held and stored without importing torch."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from core.utils.arrays import Floats
from core.utils.errors import InputError


@dataclass(frozen=True, eq=False)
class NetworkWeights:
    """One neural network: how to construct it, and its trained parameters."""

    architecture: str
    config: Mapping[str, Any]
    """The architecture's hyperparameters: integers, booleans and tuples of integers."""
    weights: Mapping[str, Floats]


@dataclass(frozen=True, eq=False, kw_only=True)
class Checkpoint:
    """Everything that a method has learned. docs/project-format.md lists the keys that each method uses."""

    method: str
    networks: Mapping[str, NetworkWeights] = field(default_factory=dict)
    """By their role in the method."""
    arrays: Mapping[str, Floats] = field(default_factory=dict)
    """The parameters that belong to no network, such as transition matrices."""
    calibration: Mapping[str, str | float | bool] = field(default_factory=dict)
    """The thresholds and modes that training derived from its data."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Validation results."""
    description: str = ""
    name: str = ""
    """Empty for a bundled checkpoint."""

    @property
    def is_bundled(self) -> bool:
        return not self.name

    @cached_property
    def sha256(self) -> str:
        """The identity: a hash of all that affects a result. `name`, `description` and `metrics` do not."""
        architectures = {role: [network.architecture, dict(network.config)] for role, network in self.networks.items()}
        header = json.dumps([self.method, architectures, dict(self.calibration)], sort_keys=True)
        digest = hashlib.sha256(header.encode())
        arrays = dict(self.arrays)
        for role, network in self.networks.items():
            arrays |= {f"{role}/{key}": weights for key, weights in network.weights.items()}
        for key in sorted(arrays):
            array = np.ascontiguousarray(arrays[key])
            digest.update(json.dumps([key, array.dtype.str, array.shape]).encode())
            digest.update(array.data)
        return digest.hexdigest()

    @contextmanager
    def report_mismatch(self) -> Iterator[None]:
        """Raise `InputError` if the block fails on an entry that is missing or has the wrong shape."""
        try:
            yield
        except (KeyError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"This model does not fit the method {self.method}. Train it again.") from error
