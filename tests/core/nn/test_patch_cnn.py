import pytest
import torch

from core.nn.patch_cnn import BORDER_PRIOR, LineClassifier, PatchCNN, get_strip_offsets


@pytest.mark.parametrize(("patch_length", "state_count"), [(60, 101), (20, 11), (40, 33)])
def test_line_classifier_matches_network_on_each_patch(patch_length, state_count):
    torch.manual_seed(0)
    network = PatchCNN(patch_length).requires_grad_(False)
    strips = torch.randn(2, *get_strip_offsets(state_count, patch_length).shape)
    padded_length = patch_length + 2
    patches = torch.stack([strip[state : state + padded_length] for strip in strips for state in range(state_count)])
    logits = LineClassifier(network, state_count).compute_logits(strips)
    assert torch.allclose(logits.flatten(0, 1), network(patches), atol=1e-4)


@pytest.mark.parametrize("logit_scale", [1, 3000])
def test_line_cost_is_node_weight_of_equation_7(logit_scale):
    torch.manual_seed(0)
    network = PatchCNN(20).requires_grad_(False)
    network.fc2.weight *= logit_scale
    classifier = LineClassifier(network, 11)
    strips = torch.randn(3, *get_strip_offsets(11, 20).shape)
    priors = torch.tensor([1 - BORDER_PRIOR, BORDER_PRIOR])
    data_terms = priors.log() - classifier.compute_logits(strips).double().log_softmax(-1)
    expected_cost = data_terms[..., 1] - data_terms[..., 0]
    assert classifier.compute_cost(strips.numpy()) == pytest.approx(expected_cost.numpy(), rel=1e-5, abs=1e-6)


def test_patch_cnn_has_layer_shapes_of_published_table_1():
    shapes = [tuple(weights.shape) for name, weights in PatchCNN(60).named_parameters() if "weight" in name]
    assert shapes == [(64, 1, 3, 3), (500, 30 * 10 * 64), (2, 500)]
