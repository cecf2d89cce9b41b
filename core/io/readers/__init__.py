"""One reader module per file format, which `core.io.stack_file` imports on demand.

A reader defines the context manager `open_file(path)`, which yields one `SeriesLoader` per series in the file. The
arrays of the series are readable until the context exits. `core.io.readers.series` states what a reader must return.
Register a new reader in `core.io.stack_formats`, and add its case to `tests/core/io/readers/test_conformance.py`.
"""
