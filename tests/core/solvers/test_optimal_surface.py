from itertools import product

import numpy as np
import pytest

from core.solvers.optimal_surface import solve_optimal_surfaces


def is_feasible(states, gap, max_step_around, max_step_along):
    """Return whether the (..., border, section, line) `states` satisfy the constraints."""
    gaps = np.diff(states, axis=-3)
    checks = (
        abs(states - np.roll(states, 1, -1)) <= max_step_around,
        abs(np.diff(states, axis=-2)) <= max_step_along,
        (gaps >= gap[0]) & (gaps <= gap[1]),
    )
    return np.all([check.all((-3, -2, -1)) for check in checks], 0)


def compute_total_cost(cost, states):
    return cost[(*np.indices(cost.shape[:3]), states)].sum((-3, -2, -1))


@pytest.mark.parametrize("shape", [(1, 2, 4, 4), (1, 3, 3, 3), (2, 2, 2, 4), (2, 1, 4, 4)])
def test_solve_optimal_surfaces_matches_brute_force(shape):
    rng = np.random.default_rng(shape)
    all_states = np.array(list(product(range(shape[3]), repeat=np.prod(shape[:3])))).reshape(-1, *shape[:3])
    for _ in range(12):
        cost = rng.normal(size=shape)
        min_gap = rng.integers(2)
        constraints = {
            "gap": (min_gap, min_gap + rng.integers(3)),
            "max_step_around": rng.integers(3),
            "max_step_along": rng.integers(3),
        }
        states = solve_optimal_surfaces(cost, **constraints)
        assert is_feasible(states, **constraints)
        feasible_states = all_states[is_feasible(all_states, **constraints)]
        assert compute_total_cost(cost, states) == pytest.approx(compute_total_cost(cost, feasible_states).min())


@pytest.mark.parametrize("seed", range(5))
def test_solve_optimal_surfaces_in_slabs_is_feasible_and_nearly_optimal(monkeypatch, seed):
    cost = np.random.default_rng(seed).normal(size=(2, 50, 8, 12))
    constraints = {"gap": (2, 5), "max_step_around": 1, "max_step_along": 1}
    optimal_cost = compute_total_cost(cost, solve_optimal_surfaces(cost, **constraints))
    monkeypatch.setattr("core.solvers.optimal_surface.MAX_SLAB_NODE_COUNT", 12 * cost[:, 0].size)
    states = solve_optimal_surfaces(cost, **constraints)
    assert is_feasible(states, **constraints)
    assert optimal_cost - 1e-9 <= compute_total_cost(cost, states) < 0.97 * optimal_cost
