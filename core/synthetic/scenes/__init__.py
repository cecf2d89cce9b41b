"""Batches of small volumes of tissue with branching vessels, on any torch device. Lengths are in cells."""
