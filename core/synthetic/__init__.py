"""Seeded phantoms: synthetic stacks of a vessel with exact ground truth."""
