"""Graph cuts and hidden Markov models, on plain arrays."""
