from itertools import count
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from core.domain.methods import CNN_GRAPH_CUT
from core.imaging.search_rays import STATE_COUNT
from core.io.checkpoint_file import load_bundled_checkpoint
from core.nn.segmentation_networks import SegmentationNetworks
from core.training import optimization
from core.training.devices import train_with_cpu_fallback
from core.training.optimization import NetworkOptimizer, TrainingSchedule, fit_border_networks, train_for_duration
from core.training.ray_examples import RayExamples
from core.utils.errors import CancelledError
from core.utils.progress import ignore_progress


@pytest.fixture
def bundled():
    return SegmentationNetworks.from_checkpoint(load_bundled_checkpoint(CNN_GRAPH_CUT))


def fit_on_noise(bundled, true_state):
    torch.manual_seed(0)
    states = torch.full((2, 2, 16), 20.0)
    states[:, 1, 0] = true_state
    rays = RayExamples(torch.rand(2, 6, 16, STATE_COUNT), torch.rand(2, 11, 16), states, torch.ones(2, 3, 16))
    schedule = TrainingSchedule(step_count=4, batch_size=2)
    return fit_border_networks(bundled.emission, rays, schedule, ignore_progress, bundled.transition)


def test_fit_border_networks_uses_cpu_if_gpu_has_no_kernels(bundled, monkeypatch, caplog):
    expected = fit_on_noise(bundled, 25)
    fail = Mock(side_effect=torch.AcceleratorError("CUDA error: no kernel image is available"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "_lazy_init", fail)
    monkeypatch.setattr(torch.accelerator, "current_stream", fail)
    actual = fit_on_noise(bundled, 25)
    assert "no kernel image" in caplog.text
    assert actual.to_checkpoint().sha256 == expected.to_checkpoint().sha256 != bundled.to_checkpoint().sha256


@pytest.fixture
def mock_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.nn.Module, "to", lambda network, device: network)


@pytest.mark.usefixtures("mock_gpu")
def test_training_restarts_from_initial_weights_after_gpu_runs_out_of_memory():
    def train(network, device):
        network.bias.data += 1
        if device == "cuda":
            raise torch.OutOfMemoryError

    network = torch.nn.Linear(1, 1)
    assert train_with_cpu_fallback(network, train).bias == network.bias + 1


@pytest.mark.usefixtures("mock_gpu")
def test_cancelled_training_does_not_restart():
    train = Mock(side_effect=CancelledError)
    with pytest.raises(CancelledError):
        train_with_cpu_fallback(torch.nn.Linear(1, 1), train)
    assert train.call_count == 1


def test_fit_border_networks_keeps_default_transition_without_complete_example(bundled):
    assert np.array_equal(fit_on_noise(bundled, np.nan).transition, bundled.transition)


def create_regression():
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Conv3d(2, 8, 3, padding=1), torch.nn.ReLU())
    network.add_module("head", torch.nn.Conv3d(8, 1, 1))
    network.to(memory_format=torch.channels_last_3d)
    image = torch.randn(4, 2, 4, 4, 4)
    return network, lambda: (network(image) - image[:, :1]).square().mean()


def test_network_optimizer_uses_adam_for_head_and_muon_for_hidden_weights():
    network, compute_loss = create_regression()
    initial_hidden, initial_head = network[0].weight.clone(), network.head.weight.clone()
    schedule = TrainingSchedule(step_count=1, batch_size=1, muon_learning_rate=0, learning_rate_scale=0.5)
    NetworkOptimizer(network, schedule).apply_step(compute_loss(), 0.5)
    assert torch.equal(network[0].weight, initial_hidden)
    head_change = (network.head.weight - initial_head).abs().detach().numpy()
    assert head_change == pytest.approx(schedule.adam_learning_rate / 4, rel=0.01)


def test_train_for_duration_converges_despite_non_finite_losses(monkeypatch, capsys):
    network, compute_loss = create_regression()
    initial_loss = compute_loss()
    monkeypatch.setattr(optimization, "monotonic", count().__next__)
    factors = iter([1, np.nan, np.inf] + [1] * 200)
    on_checkpoint = Mock()
    assert train_for_duration(network, lambda: next(factors) * compute_loss(), 150, on_checkpoint) == 150
    assert compute_loss() < 0.5 * initial_loss
    assert on_checkpoint.call_count == 3
    assert "not finite in 2 of 20 steps" in capsys.readouterr().out
