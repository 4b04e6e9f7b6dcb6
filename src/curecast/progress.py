"""Progress of long work. The library reports it; an interface chooses whether to show it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]
"""Called with a task's description, the steps done and the steps in all."""

_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send progress to `listener` inside the block. None silences it."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(task: str, done: int, total: int) -> None:
    """Say how far `task` has come. It is finished when `done` reaches `total`."""
    if listener := _listener.get():
        listener(task, done, total)


def track(items: Iterable[T], task: str, total: int) -> Iterator[T]:
    """Yield `items`, reporting each as a step of `task`."""
    report(task, 0, total)
    try:
        for done, item in enumerate(items, 1):
            yield item
            report(task, done, total)
    finally:
        report(task, total, total)
