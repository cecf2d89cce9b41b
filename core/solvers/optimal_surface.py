"""Coupled optimal surfaces in 3D (Li, Wu, Chen and Sonka 2006)."""

from dataclasses import dataclass, replace

import numpy as np

from core.solvers.border_graph import BorderGraph, StateLimits
from core.utils.arrays import Floats, Ints
from core.utils.progress import Progress, ignore_progress, scale_progress

MAX_SLAB_NODE_COUNT = 400_000
"""About 250 MB of graph. PyMaxflow exits the process if an allocation fails, so a longer vessel is solved in slabs."""
_MIN_SLAB_LENGTH = 4
"""In sections. Slabs overlap by a quarter, which must be at least one section."""


@dataclass(frozen=True)
class _SurfaceConstraints:
    """The arguments of `solve_optimal_surfaces` that have these names."""

    gap: tuple[int, int]
    max_step_around: int
    max_step_along: int


def solve_optimal_surfaces(
    cost: Floats,
    *,
    gap: tuple[int, int],
    max_step_around: int,
    max_step_along: int,
    progress: Progress = ignore_progress,
) -> Ints:
    """Return the (border, section, line) states that minimize the sum of the (border, section, line, state) `cost`.

    Consecutive borders are `gap[0]` to `gap[1]` states apart. A surface changes by at most `max_step_around` states
    between adjacent lines, which are cyclic, and by at most `max_step_along` states between adjacent sections.

    If `cost` exceeds `MAX_SLAB_NODE_COUNT`, the result satisfies these constraints but may not be the global minimum.
    """
    constraints = _SurfaceConstraints(gap, max_step_around, max_step_along)
    slab_length = max(_MIN_SLAB_LENGTH, MAX_SLAB_NODE_COUNT // cost[:, 0].size)
    if cost.shape[1] <= slab_length:
        return _solve_slabs(cost, constraints, slab_length, progress)
    # A slab is solved without the costs of later sections, so the result depends on the direction of the sweep.
    forward = _solve_slabs(cost, constraints, slab_length, scale_progress(progress, 0, 0.5))
    backward = _solve_slabs(cost[:, ::-1], constraints, slab_length, scale_progress(progress, 0.5, 1))
    return min(forward, backward[:, ::-1], key=lambda states: _compute_total_cost(cost, states))


def _compute_total_cost(cost: Floats, states: Ints) -> float:
    return float(np.take_along_axis(cost, states[..., None], -1).sum(dtype=float))


def _solve_slabs(cost: Floats, constraints: _SurfaceConstraints, slab_length: int, progress: Progress) -> Ints:
    """Solve overlapping slabs of `slab_length` sections in order. Each keeps its first section from the previous."""
    section_count = cost.shape[1]
    states = np.empty(cost.shape[:3], int)
    start = 0
    while True:
        progress(start / section_count, "Finding the optimal surfaces")
        slab = slice(start, start + slab_length)
        states[:, slab] = _solve_slab(cost[:, slab], constraints, states[:, start] if start else None)
        if slab.stop >= section_count:
            return states
        start += 3 * slab_length // 4


def _solve_slab(cost: Floats, constraints: _SurfaceConstraints, initial_states: Ints | None) -> Ints:
    """Solve one graph. If given, the (border, line) `initial_states` are imposed on the first section."""
    border_count, section_count, line_count, state_count = cost.shape
    flat_cost = cost.reshape(border_count, -1, state_count)
    limits = StateLimits.from_gap(flat_cost.shape, *constraints.gap)
    if initial_states is not None:
        # These limits satisfy the step constraints themselves, so no step arc starts at the source.
        max_offsets = constraints.max_step_along * np.arange(section_count)[:, None]
        first = (initial_states[:, None] - max_offsets).clip(0, state_count - 1)
        last = (initial_states[:, None] + max_offsets).clip(0, state_count - 1)
        limits = replace(limits, first=first.reshape(border_count, -1), last=last.reshape(border_count, -1))

    graph = BorderGraph(flat_cost, limits)
    sections, lines = np.divmod(graph.node_lines, line_count)
    for offset in (-1, 1):
        graph.add_outgoing_arcs(
            graph.node_borders,
            sections * line_count + (lines + offset) % line_count,
            graph.node_states - constraints.max_step_around,
            graph.infinite_weight,
        )
        adjacent_sections = (sections + offset).clip(0, section_count - 1)
        graph.add_outgoing_arcs(
            graph.node_borders,
            adjacent_sections * line_count + lines,
            graph.node_states - constraints.max_step_along,
            np.where(adjacent_sections != sections, graph.infinite_weight, 0),
        )
    return graph.solve_minimum_cut().reshape(border_count, section_count, line_count)
