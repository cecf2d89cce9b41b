"""The command line. Nothing here imports Qt.

To add a command, define a `Command` in a module of `commands`, and list it in `registry.COMMANDS`.
"""
