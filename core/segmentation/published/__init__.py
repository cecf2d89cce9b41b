"""The methods of the two papers, and the optimal-surface baseline."""
