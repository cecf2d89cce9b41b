import pytest
import torch

from core.training.muon import Muon


@pytest.mark.parametrize("shapes", [[(12, 5, 1, 1)], [(8, 4, 3, 3), (12, 5, 1, 1), (4, 2, 3, 3, 3)]])
def test_muon_matches_torch_optimizer(shapes):
    torch.manual_seed(0)
    weights = [torch.randn(shape) for shape in shapes]
    weights[0] = weights[0].contiguous(memory_format=torch.channels_last)
    initial_weights = [tensor.flatten(1).clone() for tensor in weights]
    expected_weights = [tensor.clone() for tensor in initial_weights]
    muon = Muon(weights)
    optimizer = torch.optim.Muon(expected_weights, lr=0.1, weight_decay=0.03)
    for _ in range(4):
        for actual, expected in zip(weights, expected_weights, strict=True):
            actual.grad = torch.randn(actual.shape)
            expected.grad = actual.grad.flatten(1).clone()
        muon.apply_step(0.1)
        optimizer.step()
    for actual, expected, initial in zip(weights, expected_weights, initial_weights, strict=True):
        assert (actual.flatten(1) - expected).norm() < 0.03 * (expected - initial).norm()
