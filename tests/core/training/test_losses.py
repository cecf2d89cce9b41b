import pytest
import torch

from core.imaging.search_rays import STATE_COUNT
from core.training.losses import compute_emission_loss
from core.training.ray_examples import RayExamples


def test_emission_loss_is_least_at_mean_absolute_error():
    states = torch.tensor([[19.0, 23.0, torch.nan, 18.0], [25.5, 24.5, 25.5, torch.nan]])[None]
    batch = RayExamples(torch.zeros(1, 6, 4, STATE_COUNT), torch.zeros(1, 11, 4), states, torch.ones(1, 3, 4))
    logits = torch.zeros(1, 6, 4, STATE_COUNT)
    logits[:, 0, :, 20] = 30
    logits[:, 1, :, 25] = 30
    log_error = torch.tensor([2, 0.5]).log().requires_grad_()

    def run_network(_):
        return torch.cat([logits, log_error[None, :, None, None].expand(1, 2, 4, STATE_COUNT)], 1)

    compute_emission_loss(run_network, batch).backward()
    assert log_error.grad.tolist() == pytest.approx([0, 0], abs=1e-6)
