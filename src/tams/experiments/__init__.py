"""Benchmarks and studies: many runs, scored against target labels that none of them sees."""
