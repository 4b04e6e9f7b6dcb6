"""Notes and progress, on stderr."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from curecast import progress
from curecast.notes import in_shell, worded

QUIET_SECONDS = 1.0
LOG_EVERY_SECONDS = 10.0
_ERASE = "\r\x1b[K"


shown_units: dict[str, str] = {}
"""The units that were "asked" for, and those of the "register", once each is known."""


def units_on_screen() -> str:
    """A person reads the units that they asked for, or else those of their register."""
    return shown_units.get("asked") or shown_units.get("register", "si")


def note(*texts: str) -> None:
    """Tell the user what is not data."""
    for text in texts:
        line = printable(worded(text, units_on_screen(), in_shell))
        print(_ERASE * sys.stderr.isatty() + line, file=sys.stderr)


def printable(text: str) -> str:
    """Blank the control characters with which a user's text could steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show work that lasts: one line rewritten on a terminal, an occasional line in a log.

    A task that starts inside another is shown after it, on the same line.
    """
    live = sys.stderr.isatty()
    due = time.monotonic() + QUIET_SECONDS if live else None
    running: dict[str, str] = {}

    def show(task: str, done: int, total: int) -> None:
        nonlocal due
        due = due or time.monotonic() + QUIET_SECONDS  # A log stays clean of work that is brief.
        running[task] = f"{task}: {done:,} of {total:,}"
        if done >= total:
            del running[task]
        if not running and live:
            print(_ERASE, end="", file=sys.stderr, flush=True)
        elif running and time.monotonic() >= due:
            line = printable(" > ".join(running.values()))
            fitted = _ERASE + line[: shutil.get_terminal_size().columns - 1]
            print(fitted if live else f"{line}\n", end="", file=sys.stderr, flush=True)
            due = time.monotonic() + (0.1 if live else LOG_EVERY_SECONDS)

    with progress.listening(show):
        yield
