"""The pipeline from a stack to a segment, and the methods that it runs."""
