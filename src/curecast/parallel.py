"""Independent jobs (folds, searches, plants) on this machine's cores or on a Dask cluster."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from curecast import progress
from curecast.errors import InputError, import_extra

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 60

_client: ContextVar[Any] = ContextVar("client", default=None)
_in_worker: ContextVar[bool] = ContextVar("in_worker", default=False)


def run(job: Callable[[T], R], items: Sequence[T], task: str, *, heavy: bool = True) -> list[R]:
    """Return `job(item)` for each item, in order.

    Starting worker processes takes about a second, so jobs that are not `heavy` stay in this
    process unless the user named a cluster. A job may itself call `run`: on a worker, whose
    neighbours are busy already, its own jobs then take turns.
    """
    client = _client.get()
    if len(items) < 2 or _in_worker.get() or not (heavy or client):
        return [job(item) for item in progress.track(items, task, len(items))]
    steps = [partial(_as_worker, job, item) for item in items]
    if client:
        return _on_cluster(client, steps, task)
    from joblib import Parallel, cpu_count, delayed

    if cpu_count() == 1:
        return [step() for step in progress.track(steps, task, len(steps))]
    with _ignoring_ctrl_c():
        results = Parallel(n_jobs=-1, return_as="generator")(delayed(step)() for step in steps)
    return list(progress.track(results, task, len(items)))


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send `run`'s jobs to the Dask scheduler at `address`. None keeps them on this machine."""
    if address is None:
        yield
        return
    distributed = import_extra("distributed", "cluster")
    if not address.strip():
        raise InputError("The scheduler's address is blank. Give one such as tcp://HOST:8786.")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The scheduler has no workers. Start one with: dask worker {address}"
            ) from error
        token = _client.set(client)
        try:
            yield
        finally:
            _client.reset(token)


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """Workers started inside this block leave Ctrl-C to this process, which then stops them.

    A terminal interrupts every process of a command, and each worker would print a traceback.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _as_worker(job: Callable[[T], R], item: T) -> R:
    token = _in_worker.set(True)
    try:
        return job(item)
    finally:
        _in_worker.reset(token)


def _on_cluster(client: Any, steps: Sequence[Callable[[], Any]], task: str) -> list[Any]:
    """Submit each step whole, so that the scheduler can repeat it if its worker dies.

    joblib's own Dask backend parks large arguments on a worker, where they die with it.
    """
    from distributed import KilledWorker

    futures = [client.submit(step, pure=False) for step in steps]
    try:
        return [future.result() for future in progress.track(futures, task, len(futures))]
    except (CancelledError, KilledWorker) as error:
        raise InputError(
            f"The cluster could not finish the work: {error} Check that its scheduler is up, and "
            "that its workers have enough memory and this version of curecast."
        ) from error
