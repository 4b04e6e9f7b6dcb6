import subprocess
import sys
from importlib.metadata import version

import curecast


def test_every_public_name_loads_and_is_listed():
    assert {"forecast", "InputError", "metrics"} <= set(curecast.__all__) <= set(dir(curecast))
    assert all(getattr(curecast, name).__name__.endswith(name) for name in curecast.__all__)


def test_the_command_line_starts_without_numpy():
    code = "import sys, curecast.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_version_shown_is_the_one_installed(run):
    assert run("--version") == (0, f"curecast {version('curecast')}\n", "")
