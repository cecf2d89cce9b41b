"""What the window holds: the project with its undo stack, the selection and the preferences."""
