"""The base class of the networks, which converts them to and from `NetworkWeights`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import torch
from torch import nn

from core.domain.checkpoint import NetworkWeights


def use_reduced_precision(device: torch.device) -> torch.autocast:
    """Return a context that uses bfloat16 where `device` has it. That halves the time; emulating it is far slower."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.autocast("cpu", torch.bfloat16, enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16")))


def check_hyperparameter(key: str, value: int, maximum: int) -> int:
    """Return `value`, which comes from a file. Raise `ValueError` if it would allocate an implausible network."""
    if not 0 < value <= maximum:
        raise ValueError(f"{key} is {value}, but must be from 1 to {maximum}")
    return value


class Network(nn.Module, ABC):
    """A subclass states its keys in checkpoints explicitly, so that its attributes can be renamed freely."""

    architecture: ClassVar[str]

    @classmethod
    @abstractmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Construct an untrained network from the result of `get_config`."""

    @abstractmethod
    def get_config(self) -> dict[str, Any]:
        """Return the hyperparameters, by their keys in checkpoints."""

    @abstractmethod
    def get_layers(self) -> dict[str, nn.Module]:
        """Return every module that has parameters, by its key in checkpoints."""

    @classmethod
    def from_weights(cls, stored: NetworkWeights) -> Self:
        """Construct the network that `stored` describes, ready for inference."""
        if stored.architecture != cls.architecture:
            raise ValueError(f"the architecture is {stored.architecture}, not {cls.architecture}")
        network = cls.from_config(stored.config)
        layers = nn.ModuleDict(network.get_layers())
        layers.load_state_dict({key: torch.tensor(weights) for key, weights in stored.weights.items()})
        return network.requires_grad_(False)

    def to_weights(self) -> NetworkWeights:
        """Return the architecture, and the parameters as float16."""
        state = nn.ModuleDict(self.get_layers()).state_dict()
        weights = {key: tensor.half().numpy() for key, tensor in state.items()}
        return NetworkWeights(self.architecture, self.get_config(), weights)
