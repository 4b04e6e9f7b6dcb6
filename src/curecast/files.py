"""Writing a file so that an interruption never leaves half of one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from curecast.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same suffix; it becomes `path` if the block succeeds."""
    target = Path(path)
    scratch = target.parent / f".{uuid4().hex}{target.suffix}"
    try:
        scratch.touch()
        if target.is_file():
            shutil.copymode(target, scratch)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror}. "
            "Check that the folder exists and that the file is not open elsewhere."
        ) from error
    finally:
        if scratch.exists():
            scratch.unlink()
