"""Training the transition model (Essa, Jones and Xie 2019, section 3.4).

Each trainer takes one border's (example, line, state) emission costs, and starts from random probabilities.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core.domain.enums import TransitionTrainer
from core.solvers.border_graph import StateLimits
from core.solvers.hmm import MarkovChain, compute_expected_counts, decode_viterbi, symmetrize_transitions
from core.solvers.s_excess import decode_coupled
from core.utils.arrays import Floats, Ints
from core.utils.progress import Progress

TRANSITION_STAGE_NAME = "Training the transition models"


@dataclass(frozen=True, kw_only=True)
class TransitionParameters:
    """The limits and the prior of the trainers. A step is the difference between the states of adjacent lines."""

    max_section_count: int = 24
    """The limit of the sections whose costs a published method passes to `train_chains`."""
    iteration_count: int = 20
    """The number of Baum-Welch iterations, and the limit of Viterbi iterations."""
    prior_decay_states: float = 2
    """The step at which the pseudocount of a transition has fallen by a factor of e."""
    min_prior: float = 1e-6
    """A constant that is added to each pseudocount before normalization, so that no step is impossible."""
    pooled_diagonal_count: int = 2
    """The number of step sizes, counted from zero, that have an arc in a pooled matrix."""


DEFAULT_TRANSITION_PARAMETERS = TransitionParameters()


def sample_random_chain(state_count: int, rng: np.random.Generator) -> MarkovChain:
    """Return a nearly uniform chain, from which training starts."""
    initial_counts = 1 + rng.random(state_count)
    transition_counts = 1 + rng.random((state_count, state_count))
    return _normalize_counts(initial_counts, transition_counts)


def train_s_excess(costs: Floats, rng: np.random.Generator) -> MarkovChain:
    """Decode each example by a graph cut, and count its transitions. As in the paper, there is a single update."""
    chain = sample_random_chain(costs.shape[-1], rng)
    initial_counts, transition_counts = _count_graph_cut_transitions(costs, symmetrize_transitions(chain.transition))
    return _normalize_counts(initial_counts, transition_counts)


def train_viterbi(
    costs: Floats, rng: np.random.Generator, max_iteration_count: int = DEFAULT_TRANSITION_PARAMETERS.iteration_count
) -> MarkovChain:
    """Alternate Viterbi decoding and counting, until the decoded states no longer change."""
    state_count = costs.shape[-1]
    chain = sample_random_chain(state_count, rng)
    previous_states = np.empty(0, int)
    for _ in range(max_iteration_count):
        states = decode_viterbi(costs, chain)
        if np.array_equal(previous_states, states):
            break
        chain = _normalize_counts(*_count_transitions(states, state_count))
        previous_states = states
    return chain


def train_baum_welch(
    costs: Floats, rng: np.random.Generator, iteration_count: int = DEFAULT_TRANSITION_PARAMETERS.iteration_count
) -> MarkovChain:
    """Run `iteration_count` iterations of expectation maximization."""
    chain = sample_random_chain(costs.shape[-1], rng)
    for _ in range(iteration_count):
        initial_counts, transition_counts, _ = compute_expected_counts(costs, chain)
        chain = _normalize_counts(initial_counts, transition_counts)
    return chain


TRAINERS: dict[TransitionTrainer, Callable[[Floats, np.random.Generator], MarkovChain]] = {
    TransitionTrainer.S_EXCESS: train_s_excess,
    TransitionTrainer.VITERBI: train_viterbi,
    TransitionTrainer.BAUM_WELCH: train_baum_welch,
}


def train_chains(costs: Floats, progress: Progress) -> dict[str, Floats]:
    """Run every trainer on (section, border, line, state) `costs`, and return the entries of `Checkpoint.arrays`."""
    arrays = {}
    for index, (trainer, train_chain) in enumerate(TRAINERS.items()):
        progress(index / len(TRAINERS), TRANSITION_STAGE_NAME)
        chains = [train_chain(border_costs, np.random.default_rng(0)) for border_costs in costs.swapaxes(0, 1)]
        arrays[f"{trainer}.initial"] = np.stack([chain.initial for chain in chains])
        arrays[f"{trainer}.transition"] = np.stack([chain.transition for chain in chains])
    return arrays


def train_pooled_s_excess(
    costs: Floats, rng: np.random.Generator, diagonal_count: int = DEFAULT_TRANSITION_PARAMETERS.pooled_diagonal_count
) -> Floats:
    """Train as `train_s_excess` does, but return the (state, state) arc weights of `pool_transition_counts`."""
    state_count = costs.shape[-1]
    random_arcs = pool_transition_counts(rng.random((state_count, state_count)), diagonal_count)
    _, transition_counts = _count_graph_cut_transitions(costs, random_arcs)
    return pool_transition_counts(transition_counts, diagonal_count)


def pool_transition_counts(transition_counts: Floats, diagonal_count: int) -> Floats:
    """Return the matrix Â of the default method, with the (state, state) `transition_counts` pooled by step size.

    Pooling makes the penalty convex. It is linear for steps of `diagonal_count` or more, which have no arcs.
    """
    step_sizes = _compute_step_sizes(len(transition_counts))
    # Without a pseudocount, a step that never occurs would have no arc.
    step_counts = np.bincount(step_sizes.ravel(), transition_counts.ravel()) + 1
    return np.where(step_sizes < diagonal_count, step_counts[step_sizes] / step_counts.sum(), 0)


def _compute_step_sizes(state_count: int) -> Ints:
    """Return (state, state): the absolute difference of the two states."""
    states = np.arange(state_count)
    return abs(states[:, None] - states)


def _normalize_counts(
    initial_counts: Floats, transition_counts: Floats, parameters: TransitionParameters = DEFAULT_TRANSITION_PARAMETERS
) -> MarkovChain:
    """Convert (state,) `initial_counts` and (state, next state) `transition_counts` to probabilities (eq. 10).

    Pseudocounts that favor short steps also define the rows of the states that never occur.
    """
    state_count = len(initial_counts)
    prior = np.exp(-_compute_step_sizes(state_count) / parameters.prior_decay_states) + parameters.min_prior
    transition_counts = transition_counts + prior / prior.sum(1, keepdims=True)
    initial_counts = initial_counts + 1 / state_count
    initial = initial_counts / initial_counts.sum()
    transition = transition_counts / transition_counts.sum(1, keepdims=True)
    return MarkovChain(initial, transition)


def _count_transitions(states: Ints, state_count: int) -> tuple[Floats, Floats]:
    """Count the first states as (state,), and the transitions as (state, next state), in (example, line) `states`."""
    initial_counts = np.bincount(states[:, 0], minlength=state_count)
    flat_indices = states[:, :-1] * state_count + states[:, 1:]
    transition_counts = np.bincount(flat_indices.ravel(), minlength=state_count**2).reshape(state_count, state_count)
    return initial_counts.astype(float), transition_counts.astype(float)


def _count_graph_cut_transitions(costs: Floats, arcs: Floats) -> tuple[Floats, Floats]:
    """Decode each example of `costs` with the (state, state) weights `arcs`, and apply `_count_transitions`."""
    limits = StateLimits.from_gap((1, *costs.shape[1:]), 0, 0)
    # An example may cover only a part of a closed border, so its first and last lines are not treated as adjacent.
    states = [decode_coupled(cost[None], arcs[None], limits, is_closed=False) for cost in costs]
    return _count_transitions(np.concatenate(states), len(arcs))
