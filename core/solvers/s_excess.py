"""The coupled s-excess graph cut (Essa, Jones and Xie 2019, section 3.3)."""

import numpy as np

from core.solvers.border_graph import BorderGraph, StateLimits
from core.utils.arrays import Floats, Ints

# These two affect the run time, and not the minimum.
_INITIAL_BANDWIDTH = 4
_BANDWIDTH_GROWTH_FACTOR = 3


def decode_coupled(cost: Floats, arcs: Floats, limits: StateLimits, *, is_closed: bool) -> Ints:
    """Return the (border, line) states of minimum energy within `limits` (eq. 7 to 9).

    `cost` is (border, line, state), innermost border first. `arcs` is (border, state, state) and nonnegative: a step
    between states a > b on adjacent lines costs the sum of `arcs[border, i, j]` over b < j <= i <= a (eq. 6). If
    `is_closed`, the last line is adjacent to the first.

    Raises `InfeasibleError` if no states satisfy `limits`.
    """
    rows, columns = np.nonzero(np.tril(arcs.any(0)))
    diagonals = np.unique(rows - columns)
    # Diagonal d adds cost only to steps longer than d. If the cut of a band of diagonals has no step that an omitted
    # diagonal applies to, it is also the minimum cut of the full graph, which has many times more arcs.
    bandwidth = _INITIAL_BANDWIDTH
    while True:
        is_in_band = diagonals < bandwidth
        states = cut_graph(cost, arcs, diagonals[is_in_band], limits, is_closed=is_closed)
        max_step = abs(np.diff(states, append=states[:, :1] if is_closed else states[:, -1:])).max()
        if (diagonals[~is_in_band] >= max_step).all():
            return states
        bandwidth *= _BANDWIDTH_GROWTH_FACTOR


def cut_graph(cost: Floats, arcs: Floats, diagonals: Ints, limits: StateLimits, *, is_closed: bool) -> Ints:
    """Solve `decode_coupled`'s problem with one cut, using only the entries of `arcs` with i - j in `diagonals`."""
    line_count, state_count = cost.shape[1:]
    graph = BorderGraph(cost, limits, extra_weight_bound=2 * line_count * float(arcs.sum()))
    borders, lines, states = graph.node_borders, graph.node_lines, graph.node_states
    lower_states = states - diagonals[:, None]
    upper_states = states + diagonals[:, None]
    outgoing_weights = np.where(lower_states >= 0, arcs[borders, states, lower_states.clip(0)], 0)
    incoming_weights = np.where(
        upper_states < state_count, arcs[borders, upper_states.clip(max=state_count - 1), states], 0
    )
    for adjacent_lines in (lines - 1, lines + 1):
        has_neighbor = is_closed | ((adjacent_lines >= 0) & (adjacent_lines < line_count))
        wrapped_lines = adjacent_lines % line_count
        graph.add_outgoing_arcs(borders, wrapped_lines, lower_states, np.where(has_neighbor, outgoing_weights, 0))
        graph.add_incoming_arcs(borders, wrapped_lines, upper_states, np.where(has_neighbor, incoming_weights, 0))
    return graph.solve_minimum_cut()
