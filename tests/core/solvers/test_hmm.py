from itertools import product

import numpy as np
import pytest

from core.solvers.hmm import MarkovChain, compute_expected_counts, decode_viterbi, symmetrize_transitions
from core.training.transitions import sample_random_chain


def enumerate_random_model(seed):
    """Return a small model and costs, every sequence of states, and each one's probability by eq. 1."""
    rng = np.random.default_rng(seed)
    line_count = rng.integers(1, 6)
    state_count = rng.integers(2, 5)
    chain = MarkovChain(rng.dirichlet(np.ones(state_count)), rng.dirichlet(np.ones(state_count), state_count))
    cost = rng.normal(size=(line_count, state_count))
    paths = np.array(list(product(range(state_count), repeat=line_count)))
    joint = chain.initial[paths[:, 0]] * chain.transition[paths[:, :-1], paths[:, 1:]].prod(1)
    return chain, cost, paths, joint * np.exp(-cost[np.arange(line_count), paths].sum(1))


@pytest.mark.parametrize("seed", range(30))
def test_decode_viterbi_matches_brute_force(seed):
    chain, cost, paths, joint = enumerate_random_model(seed)
    assert np.array_equal(decode_viterbi(cost[None], chain)[0], paths[joint.argmax()])


@pytest.mark.parametrize("seed", range(30))
def test_compute_expected_counts_matches_brute_force(seed):
    chain, cost, paths, joint = enumerate_random_model(seed)
    initial_counts, transition_counts, log_likelihood = compute_expected_counts(cost[None], chain)
    expected = np.zeros_like(transition_counts)
    np.add.at(expected, (paths[:, :-1], paths[:, 1:]), (joint / joint.sum())[:, None])
    assert log_likelihood == pytest.approx(np.log(joint.sum()))
    assert initial_counts == pytest.approx(np.bincount(paths[:, 0], joint / joint.sum()))
    assert transition_counts == pytest.approx(expected)


def test_symmetrize_transitions_is_symmetric_and_nearly_stochastic():
    matrix = symmetrize_transitions(sample_random_chain(9, np.random.default_rng(0)).transition)
    assert matrix == pytest.approx(matrix.T)
    assert matrix.sum(1) == pytest.approx(1, abs=0.05)
