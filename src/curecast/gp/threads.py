"""How array work uses the cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (its BLAS must be loaded for the controller to find it)
from threadpoolctl import ThreadpoolController

from curecast import progress

T = TypeVar("T")
R = TypeVar("R")

MIN_PIECES, MAX_THREADS = 4, 8
_controller = cache(ThreadpoolController)


def serial_blas() -> AbstractContextManager[Any]:
    """Keep BLAS on one thread inside the block.

    NumPy and SciPy each bring their own BLAS, whose idle threads spin. Work that alternates
    between the two is several times slower with those threads than without.
    """
    return _controller().limit(limits=1, user_api="blas")


def mapped(job: Callable[[T], R], pieces: Sequence[T], task: str) -> Iterator[R]:
    """`job` of every piece, in order. A thread for each core beats BLAS's own threads."""
    if len(pieces) < MIN_PIECES:
        yield from map(job, pieces)
        return
    with serial_blas(), ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        yield job(pieces[0])  # Alone, to fill the caches that the rest then share.
        yield from progress.track(pool.map(job, pieces[1:]), task, len(pieces) - 1)
