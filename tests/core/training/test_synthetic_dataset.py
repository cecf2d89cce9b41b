import numpy as np
import pytest
import torch

from core.imaging.search_rays import STATE_COUNT
from core.training.phantom_distribution import sample_training_parameters
from core.training.synthetic_dataset import generate_ray_examples

TARGET_SECTION_CHANNEL = 2


def test_generate_ray_examples_has_dye_between_true_states():
    ray_examples = generate_ray_examples(range(6))
    states = torch.arange(STATE_COUNT)
    inner_states, outer_states = ray_examples.states[..., None].unbind(1)
    image = ray_examples.image[:, TARGET_SECTION_CHANNEL].float()
    is_wall = (states > inner_states) & (states < outer_states)
    is_background = (states < inner_states - 2) | (states > outer_states + 2)
    assert image[is_wall].mean() > image[is_background].mean() + 1


def test_sample_training_parameters_covers_capillaries_and_large_vessels():
    radii_px = [sample_training_parameters(seed, np.random.default_rng(seed)).radius_px for seed in range(1500)]
    assert 1.5 <= min(radii_px) < 2
    assert max(radii_px) > 120


@pytest.mark.slow
def test_generate_ray_examples_has_finite_features_and_ordered_borders():
    ray_examples = generate_ray_examples(range(100))
    assert ray_examples.image.isfinite().all()
    assert ray_examples.ray_features.isfinite().all()
    gap_states = ray_examples.states.diff(dim=1)
    assert gap_states.isfinite().float().mean() > 0.8
    assert gap_states.nan_to_num().min() > -0.01
    # A vessel without a wall has both borders at one position.
    assert (gap_states == 0).float().mean() > 0.05
