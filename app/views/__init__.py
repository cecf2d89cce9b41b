"""Views of the stack and its walls."""
