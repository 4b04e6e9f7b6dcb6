"""Ctrl-C leaves the folder as it was, and no traceback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from curecast import progress
from curecast.files import write_file
from curecast.register import simulated

WRITERS = {
    "fit": "plant.curecast",
    "forecast": "forecasts.xlsx",
    "report": "report.html",
    "evaluate": "scores.csv",
}
posix_only = pytest.mark.skipif(os.name != "posix", reason="Needs POSIX signals and modes.")


def press_ctrl_c(*_):
    raise KeyboardInterrupt


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("moment", [(progress, "report"), (Path, "replace")], ids=["work", "write"])
@pytest.mark.parametrize("command", WRITERS)
def test_an_interrupted_command_keeps_the_old_file(command, moment, run, tmp_path, monkeypatch):
    simulated.producer(40).to_csv("register.csv", index=False)
    Path(WRITERS[command]).write_bytes(b"last week's")
    before = contents(tmp_path)
    monkeypatch.setattr(*moment, press_ctrl_c)
    finished = run(command, "register.csv", "-o", WRITERS[command])
    assert finished.code == 130
    assert contents(tmp_path) == before


def test_ctrl_c_while_the_command_loads_is_quiet():
    code = """
import sys
from curecast.__main__ import main

def interrupt(event, arguments):
    if event == "import" and arguments[0] == "typer":
        raise KeyboardInterrupt

sys.addaudithook(interrupt)
main()
"""
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (finished.returncode, finished.stderr) == (130, b"")


@posix_only
def test_ctrl_c_while_workers_start_is_quiet_and_ends_them():
    code = """
import os, signal, time
from curecast import parallel, progress

def interrupt(task, done, total):
    if done == 0:
        time.sleep(0.1)
        os.killpg(0, signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with progress.listening(interrupt):
        parallel.run(time.sleep, [600, 600], "Waiting")
except KeyboardInterrupt:
    raise SystemExit(130)
"""
    # The pipes close only when every worker has gone.
    finished = subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        start_new_session=True,
        env=os.environ | {"LOKY_MAX_CPU_COUNT": "2"},
        timeout=120,
    )
    assert finished.returncode == 130
    assert b"Traceback" not in finished.stderr


@posix_only
def test_a_private_file_stays_private_when_replaced(tmp_path):
    path = tmp_path / "forecasts.csv"
    path.touch(0o600)
    write_file(path, b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)
