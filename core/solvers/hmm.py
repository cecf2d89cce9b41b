"""Viterbi and forward-backward for a hidden Markov model whose emissions are costs: negative log-likelihoods."""

from dataclasses import dataclass

import numpy as np

from core.utils.arrays import Floats, Ints


@dataclass(frozen=True)
class MarkovChain:
    """The prior on one border's sequence of states."""

    initial: Floats
    """(state,): the probabilities on the first line."""
    transition: Floats
    """(state, next state): probabilities. Each row sums to 1."""


def decode_viterbi(cost: Floats, chain: MarkovChain, smoothness: float = 1) -> Ints:
    """Return the most probable (example, line) states for the (example, line, state) `cost` (the 2019 paper's eq. 1).

    `smoothness` multiplies the transition costs of `chain`.
    """
    transition_cost = -smoothness * np.log(chain.transition)
    path_cost = cost[:, 0] - np.log(chain.initial)
    backpointers = []
    for emission_cost in cost.swapaxes(0, 1)[1:]:
        candidate_cost = path_cost[:, None, :] + transition_cost.T
        predecessors = candidate_cost.argmin(-1)
        backpointers.append(predecessors)
        path_cost = np.take_along_axis(candidate_cost, predecessors[..., None], -1)[..., 0] + emission_cost
    states = [path_cost.argmin(-1)]
    for predecessors in reversed(backpointers):
        states.append(predecessors[np.arange(len(cost)), states[-1]])
    return np.stack(states[::-1], 1)


def compute_expected_counts(cost: Floats, chain: MarkovChain) -> tuple[Floats, Floats, float]:
    """Run scaled forward-backward with `chain` on the (example, line, state) `cost`.

    Return the expected (state,) counts on the first line, the expected (state, next state) transition counts, and the
    log-likelihood. Each is summed over the examples.
    """
    min_cost = cost.min(-1, keepdims=True)
    emissions = np.exp(min_cost - cost.astype(float)).swapaxes(0, 1)
    forward = np.empty_like(emissions)
    scales = np.empty((*emissions.shape[:2], 1))
    for line, emission in enumerate(emissions):
        prior = forward[line - 1] @ chain.transition if line else chain.initial
        joint = emission * prior
        scales[line] = joint.sum(-1, keepdims=True)
        forward[line] = joint / scales[line]

    backward = np.ones_like(emissions[0])
    pair_weights = np.zeros_like(chain.transition)
    for line in range(len(emissions) - 1, 0, -1):
        message = backward * emissions[line] / scales[line]
        pair_weights += forward[line - 1].T @ message
        backward = message @ chain.transition.T

    initial_counts = (forward[0] * backward).sum(0)
    log_likelihood = float(np.log(scales).sum() - min_cost.sum())
    return initial_counts, pair_weights * chain.transition, log_likelihood


def symmetrize_transitions(transition: Floats) -> Floats:
    """Return the matrix Â of eq. 6 for the (state, next state) `transition`: the arc weights of the s-excess graph."""
    symmetric = transition + transition.T
    scales = np.sqrt(symmetric.sum(1))
    return symmetric / np.outer(scales, scales)
