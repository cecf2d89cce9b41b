from itertools import product

import numpy as np
import pytest

from core.solvers.border_graph import InfeasibleError, StateLimits
from core.solvers.s_excess import decode_coupled


def compute_energies(states, cost, arcs, limits, is_closed):
    """Evaluate eq. 8 directly for the (labeling, border, line) `states`. An infeasible labeling has infinite energy."""
    border_count, line_count, state_count = cost.shape
    total = np.zeros(len(states))
    for border in range(border_count):
        step_cost = np.zeros((state_count, state_count))
        for low, high, j, i in product(range(state_count), repeat=4):
            if low < j <= i <= high:
                step_cost[low, high] += arcs[border, i, j]
        step_cost += step_cost.T
        for line in range(line_count):
            total += cost[border, line, states[:, border, line]]
            if is_closed or line + 1 < line_count:
                total += step_cost[states[:, border, line], states[:, border, (line + 1) % line_count]]
    gaps = np.diff(states, axis=1)
    is_feasible = ((states >= limits.first) & (states <= limits.last)).all((1, 2))
    is_feasible &= ((gaps >= limits.min_gap) & (gaps <= limits.max_gap)).all((1, 2))
    return np.where(is_feasible, total, np.inf)


@pytest.mark.parametrize("is_closed", [False, True])
@pytest.mark.parametrize(
    ("border_count", "line_count", "state_count"),
    [(1, 5, 6), (1, 3, 15), (1, 1, 4), (2, 3, 5), (2, 2, 7), (3, 3, 3), (3, 2, 5)],
)
def test_decode_coupled_matches_brute_force(border_count, line_count, state_count, is_closed):
    rng = np.random.default_rng([border_count, line_count, is_closed])
    all_states = np.array(list(product(range(state_count), repeat=border_count * line_count))).reshape(
        -1, border_count, line_count
    )
    solved_count = 0
    for _ in range(60):
        cost = rng.normal(size=(border_count, line_count, state_count)) * rng.choice([0.3, 3])
        arcs = rng.random((border_count, state_count, state_count)) * rng.choice([0, 0.2, 2])
        arcs *= rng.random(arcs.shape) < 0.7
        is_narrowed = rng.random((2, border_count, line_count)) < rng.choice([0, 0.3])
        margins = rng.integers(state_count // 2 + 1, size=is_narrowed.shape) * is_narrowed
        min_gap = rng.integers(2, size=(border_count - 1, line_count))
        limits = StateLimits(
            margins[0], state_count - 1 - margins[1], min_gap, min_gap + rng.integers(3, size=min_gap.shape)
        )
        min_energy = compute_energies(all_states, cost, arcs, limits, is_closed).min()
        if np.isinf(min_energy):
            with pytest.raises(InfeasibleError):
                decode_coupled(cost, arcs, limits, is_closed=is_closed)
            continue
        states = decode_coupled(cost, arcs, limits, is_closed=is_closed)
        assert compute_energies(states[None], cost, arcs, limits, is_closed)[0] == pytest.approx(min_energy)
        solved_count += 1
    assert solved_count >= 30
