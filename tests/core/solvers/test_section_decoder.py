import numpy as np
import pytest

from core.solvers.section_decoder import SectionDecoder
from core.training.transitions import pool_transition_counts, train_pooled_s_excess

STATES = np.arange(48)


def make_gaussian_costs(states, sigma=1.0):
    costs = ((STATES - states[..., None]) / sigma) ** 2 / 2
    return costs + np.log(np.exp(-costs).sum(-1, keepdims=True))


@pytest.mark.parametrize("seed", range(40))
def test_decode_states_satisfies_limits_for_random_emissions(seed):
    rng = np.random.default_rng(seed)
    min_gap = int(rng.integers(6))
    decoder = SectionDecoder(
        np.stack([pool_transition_counts(np.ones((48, 48)), 2)] * 2), (min_gap, min_gap + int(rng.integers(12)))
    )
    first, last = rng.integers(22, size=30), rng.integers(26, 48, size=30)
    cost = make_gaussian_costs(rng.uniform(0, 47, (2, 1)) + rng.normal(0, rng.choice([0.5, 9]), (2, 30)))
    states = decoder.decode_states(cost, first, last)
    assert ((states >= first) & (states <= last)).all()
    assert ((np.diff(states, axis=0) >= min_gap) & (np.diff(states, axis=0) <= decoder.gap[1])).all()


def test_refine_states_recovers_fractional_states_and_variance():
    expected = np.array([[15], [30]]) + np.linspace(0, 1, 20)
    decoder = SectionDecoder(np.zeros((2, 48, 48)), (1, 40))
    cost = make_gaussian_costs(expected, 0.8)
    fractional_states, variance = decoder.refine_states(
        cost, decoder.decode_states(cost, np.zeros(20, int), np.full(20, 47))
    )
    assert fractional_states == pytest.approx(expected, abs=0.01)
    assert variance == pytest.approx(0.64, abs=0.01)


def test_decode_states_breaks_tie_towards_previous_section():
    cost = np.minimum(
        *(make_gaussian_costs(np.full((2, 10), [[inner_state], [inner_state + 5]])) for inner_state in (10, 30))
    )
    decoder = SectionDecoder(np.zeros((2, 48, 48)), (1, 40))
    for inner_state in (10, 30):
        previous = np.full((2, 10), [[inner_state], [inner_state + 5]])
        assert np.array_equal(decoder.decode_states(cost, np.zeros(10, int), np.full(10, 47), previous), previous)


def test_train_pooled_s_excess_recovers_step_probabilities():
    rng = np.random.default_rng(0)
    steps = rng.choice([-1, 1], (150, 2, 40)) * (rng.random((150, 2, 40)) < [[0.1], [0.4]])
    walks = (steps.cumsum(-1).clip(-10, 10) + np.array([[12], [35]])).astype(float)
    matrix = np.stack([train_pooled_s_excess(make_gaussian_costs(walks[:, border], 0.3), rng) for border in (0, 1)])
    assert matrix[:, 20, 19:23] == pytest.approx(np.array([[0.1, 0.9, 0.1, 0], [0.4, 0.6, 0.4, 0]]), abs=0.03)


def test_decode_states_satisfies_limits_for_large_costs():
    first, last = np.full(8, 0), np.full(8, 30)
    cost = 5000 + np.random.default_rng(0).random((2, 8, 48))
    states = SectionDecoder(np.zeros((2, 48, 48)), (0, 48)).decode_states(cost, first, last)
    assert (states <= 30).all()
