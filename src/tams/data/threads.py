"""Decoding and hashing release the interpreter's lock, so threads are enough to use the cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_WORKERS = min(16, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


def in_threads(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map`, in order. Items go in chunks, because a future costs as much as a tiny image."""
    step = min(32, len(items) // (4 * _WORKERS) + 1)
    chunks = (items[start : start + step] for start in range(0, len(items), step))
    pool = ThreadPoolExecutor(_WORKERS)
    try:
        for results in pool.map(lambda chunk: [function(item) for item in chunk], chunks):
            yield from results
    finally:
        pool.shutdown(cancel_futures=True)
