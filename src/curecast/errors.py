"""The one exception that means "the input needs correcting"."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """Input that cannot be used. Each problem says where it is and how to put it right.

    A problem that quotes a quantity or names an option is a `Note`.
    """

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the '{extra}' extra ({module} is not installed). "
            f'In the curecast folder, run: pip install ".[{extra}]"'
        ) from error
