"""Processes for long work, so that a refit or a design never holds up a request."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from multiprocessing.connection import wait
from typing import Any

MAX_WORKERS, NICENESS = 3, 10


class Workers:
    """Started when first needed. They end with the server, even if it is killed."""

    def __init__(self) -> None:
        self._context = multiprocessing.get_context("spawn")
        self._lifeline, self._held = self._context.Pipe(duplex=False)
        self._lock = threading.Lock()
        self._pool = self._new_pool()

    def run(self, job: Callable[..., Any], *arguments: Any) -> Any:
        """Wait for `job(*arguments)`. If a worker dies, that job fails and later ones do not."""
        pool = self._pool
        try:
            return pool.submit(job, *arguments).result()
        except BrokenExecutor:
            with self._lock:
                if self._pool is pool and not self._held.closed:
                    self._pool = self._new_pool()
            raise

    def close(self) -> None:
        """Stop at once. Workers only read the database, so nothing is lost."""
        with self._lock:
            self._held.close()
        self._pool.shutdown(cancel_futures=True)

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(MAX_WORKERS, self._context, _begin, (self._lifeline,))


def _begin(lifeline: Any) -> None:
    def end_with_server() -> None:
        wait([lifeline])
        os._exit(0)

    threading.Thread(target=end_with_server, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    # Before NumPy loads: leave a core for the server, and start no processes of its own.
    spare = str(max(1, (os.cpu_count() or 1) - 1))
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, spare)
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"
