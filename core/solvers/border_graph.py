"""The minimum-closure graph that the s-excess cut and the optimal surface share.

There is a node for each border, line and state. The source set of the cut holds every state at or below the border, so
a node in that set means "on this line, the border's state is at least this one".
"""

from dataclasses import dataclass
from typing import Self

import maxflow
import numpy as np

from core.utils.arrays import Floats, Ints

_EXPECTED_ARCS_PER_NODE = 6
"""Sets the graph's initial allocation only."""


class InfeasibleError(ValueError):
    """No assignment of states satisfies the `StateLimits`."""


@dataclass(frozen=True)
class StateLimits:
    """Hard constraints on the states of the borders. All bounds are inclusive."""

    first: Ints
    """(border, line): the lowest allowed state."""
    last: Ints
    """(border, line): the highest allowed state."""
    min_gap: Ints
    """(border - 1, line): the minimum distance from each border to the next, in states."""
    max_gap: Ints
    """(border - 1, line): the maximum distance from each border to the next, in states."""

    @classmethod
    def from_gap(cls, shape: tuple[int, ...], min_gap: int, max_gap: int) -> Self:
        """Return limits that allow every state of the (border, line, state) `shape`, with one gap range throughout."""
        zeros = np.zeros(shape[:2], int)
        return cls(zeros, zeros + shape[2] - 1, zeros[1:] + min_gap, zeros[1:] + max_gap)

    def compute_feasible_range(self) -> tuple[Ints, Ints]:
        """Return `first` and `last`, narrowed to the states for which the other borders can satisfy the gaps.

        Raises `InfeasibleError` if that leaves a line without any state.
        """
        first, last = self.first.astype(int), self.last.astype(int)
        gaps = list(enumerate(zip(self.min_gap, self.max_gap, strict=True)))
        for inner, (min_gap, max_gap) in gaps:
            first[inner + 1] = np.maximum(first[inner + 1], first[inner] + min_gap)
            last[inner + 1] = np.minimum(last[inner + 1], last[inner] + max_gap)
        for inner, (min_gap, max_gap) in reversed(gaps):
            first[inner] = np.maximum(first[inner], first[inner + 1] - max_gap)
            last[inner] = np.minimum(last[inner], last[inner + 1] - min_gap)
        if (first > last).any() or (self.min_gap > self.max_gap).any():
            raise InfeasibleError
        return first, last


class BorderGraph:
    """Encodes the costs, one state per line, and the gaps between borders. The caller adds the arcs between lines.

    Only undecided states are nodes: those up to `first` are merged into the source, and those after `last` into the
    sink. The (node,) arrays `node_borders`, `node_lines` and `node_states` identify each node. An arc with the weight
    `infinite_weight` is never cut.
    """

    def __init__(self, cost: Floats, limits: StateLimits, extra_weight_bound: float = 0) -> None:
        """Build the graph for the (border, line, state) `cost` within `limits`.

        `extra_weight_bound` is an upper bound on the total weight of the finite arcs that the caller will add.
        """
        self._first, self._last = limits.compute_feasible_range()
        # A column is the nodes of one border on one line.
        column_sizes = (self._last - self._first).ravel()
        node_count = int(column_sizes.sum())
        self._node_ids = np.arange(node_count)
        self._node_columns = np.repeat(np.arange(column_sizes.size), column_sizes)
        # A node's id is its column's offset plus its state.
        column_starts = (np.cumsum(column_sizes) - column_sizes).reshape(self._first.shape)
        self._column_offsets = column_starts - self._first - 1
        borders, lines = np.divmod(self._node_columns, self._first.shape[1])
        states = self._node_ids - self._column_offsets.ravel()[self._node_columns]
        self.node_borders, self.node_lines, self.node_states = borders, lines, states

        self._graph = maxflow.GraphFloat(node_count, _EXPECTED_ARCS_PER_NODE * node_count)
        if node_count:
            self._graph.add_nodes(node_count)

        weights = cost[borders, lines, states].astype(float) - cost[borders, lines, states - 1]
        # The paper connects positive weights to the source, which would maximize the cost.
        self._source_capacities = np.maximum(-weights, 0)
        self._sink_capacities = np.maximum(weights, 0)
        self.infinite_weight = float(1 + abs(weights).sum() + extra_weight_bound)
        self.add_outgoing_arcs(borders, lines, states - 1, self.infinite_weight)
        self._add_gap_arcs(limits)

    def _add_gap_arcs(self, limits: StateLimits) -> None:
        """Enforce the gaps of `limits`. Within the feasible range none of these arcs starts at the source."""
        pair_count = len(limits.min_gap)
        if not pair_count:
            return
        borders, lines, states = self.node_borders, self.node_lines, self.node_states
        pairs = borders.clip(max=pair_count - 1)
        weights = np.where(borders < pair_count, self.infinite_weight, 0)
        self.add_outgoing_arcs(pairs + 1, lines, states + limits.min_gap[pairs, lines], weights)
        pairs = (borders - 1).clip(0)
        weights = np.where(borders > 0, self.infinite_weight, 0)
        self.add_outgoing_arcs(pairs, lines, states - limits.max_gap[pairs, lines], weights)

    def add_outgoing_arcs(self, borders: Ints, lines: Ints, states: Ints, weights: Floats | float) -> None:
        """Add an arc from each node to the target that the (node,) `borders`, `lines` and `states` give.

        `states` and `weights` may be (arc, node), for several arcs per node. An arc of weight 0 is omitted.
        """
        states = np.atleast_2d(states)
        arc_weights = np.broadcast_to(weights, states.shape)
        is_sink_arc = states > self._last[borders, lines]
        self._sink_capacities += np.where(is_sink_arc, arc_weights, 0).sum(0)
        is_internal_arc = ~is_sink_arc & (states > self._first[borders, lines]) & (arc_weights > 0)
        tails = np.broadcast_to(self._node_ids, states.shape)[is_internal_arc]
        if tails.size:
            heads = (self._column_offsets[borders, lines] + states)[is_internal_arc]
            self._graph.add_edges(tails, heads, arc_weights[is_internal_arc].astype(float), np.zeros(tails.size))

    def add_incoming_arcs(self, borders: Ints, lines: Ints, states: Ints, weights: Floats) -> None:
        """Add the arcs to each node from those of the (arc, node) `states` that are merged into the source.

        An arc from any other state is the outgoing arc of a node, or starts at the sink and has no effect.
        """
        is_source_arc = states <= self._first[borders, lines]
        self._source_capacities += np.where(is_source_arc, weights, 0).sum(0)

    def solve_minimum_cut(self) -> Ints:
        """Return the (border, line) states of the minimum cut (Boykov and Kolmogorov 2004)."""
        if not self._node_ids.size:
            return self._first
        self._graph.add_grid_tedges(self._node_ids, self._source_capacities, self._sink_capacities)
        self._graph.maxflow()
        is_in_source_set = ~self._graph.get_grid_segments(self._node_ids)
        source_counts = np.bincount(self._node_columns[is_in_source_set], minlength=self._first.size)
        return self._first + source_counts.reshape(self._first.shape)
