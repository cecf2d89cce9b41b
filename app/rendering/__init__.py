"""The child process that renders the 3D view, and the commands that control it. Nothing here imports Qt."""
