"""The user's edits that need no image, as functions from a segment to a segment."""
