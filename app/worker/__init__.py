"""The child process that segments and trains for the window. Nothing here imports Qt."""
