"""Listening on a port, and running the app there until it is stopped."""

import gc
import logging
import signal
import socket
import threading
from asyncio import CancelledError
from contextlib import suppress
from typing import Any

import uvicorn
from fastapi import FastAPI

from curecast import progress
from curecast.errors import InputError
from curecast.web.security import check_exposure

USUAL_PORT, GRACE_SECONDS = 8000, 5


def listen(host: str, port: int | None, token: str | None) -> socket.socket:
    """Take the port. With none named, take the usual one or else any that is free."""
    check_exposure(host, token)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for tried in (USUAL_PORT, 0) if port is None else (port,):
        try:
            listener = socket.create_server((host, tried), family=family)
        except OSError as error:
            why = error.strerror
        else:
            # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise InputError(
        f"Cannot listen on {host}, port {port or USUAL_PORT}: {why}. "
        "If curecast is running already, use that one; or else choose another --port."
    )


def address_of(listener: socket.socket) -> str:
    """Where a browser on this computer finds the server."""
    host, port = listener.getsockname()[:2]
    host = "localhost" if host in ("0.0.0.0", "::") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: FastAPI, listener: socket.socket) -> None:
    """Serve until Ctrl-C or a termination signal. Requests are not logged."""
    quiet: dict[str, Any] = {"log_level": "warning", "access_log": False, "server_header": False}
    config = uvicorn.Config(app, ws="none", timeout_graceful_shutdown=GRACE_SECONDS, **quiet)
    # A long task that Ctrl-C cuts short is no fault, and needs no traceback.
    logging.getLogger("uvicorn.error").addFilter(
        lambda record: not (record.exc_info and record.exc_info[0] is CancelledError)
    )
    # Spare every later collection of garbage a walk through all that was imported.
    gc.freeze()
    gc.set_threshold(100_000)  # An import makes a million objects, and no cycles.
    if threading.current_thread() is threading.main_thread():
        # Uvicorn raises the signal again once it has stopped. This way, callers still tidy up.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), progress.listening(None):
        uvicorn.Server(config).run([listener])
