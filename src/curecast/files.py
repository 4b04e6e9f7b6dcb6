"""Writing a file so that an interruption never leaves half of one."""

import os
import shutil
from pathlib import Path
from uuid import uuid4

from curecast.errors import InputError


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Write under another name, which becomes `path` when all of it is there."""
    target = Path(path)
    scratch = target.parent / f".{uuid4().hex}{target.suffix}"
    try:
        scratch.touch()
        if target.is_file():
            shutil.copymode(target, scratch)
        scratch.write_bytes(content)
        scratch.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror}. "
            "Check that the folder exists and that the file is not open elsewhere."
        ) from error
    finally:
        if scratch.exists():
            scratch.unlink()
