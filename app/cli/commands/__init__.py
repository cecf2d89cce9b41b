"""A module per command, with its arguments, its function and its `COMMAND` record.

The parser imports all of these modules at every start. Each therefore imports file readers, SciPy and torch inside
its functions, so that `--help` and `info` start quickly.
"""
