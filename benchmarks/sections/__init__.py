"""One file a section. Each has a `tables(bench)` that measures, and yields its results."""
