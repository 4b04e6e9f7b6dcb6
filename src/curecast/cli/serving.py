"""`curecast serve` and `shortcut`."""

from __future__ import annotations

import re
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import TYPE_CHECKING

from curecast.cli.console import note
from curecast.cli.options import flag, option, register_path
from curecast.cli.output import Units
from curecast.cli.reading import Reading
from curecast.errors import InputError

if TYPE_CHECKING:
    from curecast.web.store.database import Database

USUAL_DATABASE = Path("curecast.sqlite")
# Inside double quotes, any other character is plain text to Windows, a desktop entry and a shell.
_UNQUOTABLE = re.compile(r'["$`%\\\x00-\x1f]')


def serve(
    register: Path | None = register_path("Import this first. It is never changed.", default=None),
    *,
    demo: bool = flag("Try it on bundled data. Nothing is saved.", "--demo"),
    database: Path | None = option("Default: REGISTER.sqlite beside it, or curecast.sqlite here."),
    port: int | None = option("Default: 8000, or any free port.", min=0, max=65535),
    host: str = option("Where to listen. Any but loopback needs a token.", default="127.0.0.1"),
    token: str | None = option("Ask everyone for this secret.", envvar="CURECAST_TOKEN"),
    browser: bool = option("Open the pages in your browser.", default=True),
    units: Units | None = option("si or us, for the pages. Default: the register's."),
    reading: Reading,
) -> None:
    """Run the web app and the REST API: a live board of pours.

    Examples:

      curecast serve --demo
      curecast serve register.xlsx
      curecast serve --database site.sqlite --port 8080 --no-browser
    """
    if demo and (register or database):
        raise InputError("--demo has data of its own. Leave out the register and --database.")
    import webbrowser

    from curecast.web import server

    with ExitStack() as stack:
        listener = stack.enter_context(server.listen(host, port, token))
        from curecast.web import demo as sample
        from curecast.web.app import create_app
        from curecast.web.service import Service
        from curecast.web.store.database import Database

        if demo:
            folder = stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
            service = sample.service(Database.open(Path(folder, "demo.sqlite")), units or "")
        else:
            store = _opened(database, register, reading)
            service = Service(store, title=register.name if register else "", units=units or "")
        stack.enter_context(closing(service))
        address = server.address_of(listener)
        note(f"Serving on {address} (Ctrl-C stops it)")
        if browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.run(create_app(service, token), listener)


def _opened(path: Path | None, register: Path | None, reading: Reading) -> Database:
    """The database, with the register in it. A register that is refused leaves no new file."""
    from curecast.reader.mapping import as_mapping
    from curecast.reader.sheets import opened
    from curecast.web.importing import drafts
    from curecast.web.store.database import Database

    named = {"register": register, "mixes": register and reading.mixes}
    files = {part: opened(file) for part, file in named.items() if file}
    columns = as_mapping(reading.mapping) | as_mapping(reading.column)
    path = path or (Path(f"{register}.sqlite") if register else USUAL_DATABASE)
    is_new, database = not path.exists(), Database.open(path)
    try:
        # The same file again must not undo a newer version that was imported on the page.
        if files and not drafts.was_imported(database, files, columns, reading.sheet):
            done = drafts.begin(database, files, columns, reading.sheet, confirmed=True)
            for text in done.report.notes if done.report is not None else ():
                note(text)
            note(f"Imported {register}: {drafts.summary(done.about['counts'])}.")
            if done.about["counts"]["flagged"]:
                note("Both were kept. The Import page lists them.")
    except InputError:
        database.close()
        if is_new:
            path.unlink()
        raise
    note(f"{'Started a new' if is_new else 'Using the'} database {database.path}")
    return database


def shortcut(
    data: Path | None = register_path("Or a .sqlite database. Default: an empty one.", None),
) -> None:
    """Put an icon on the desktop that opens the web app on your data.

    Examples:

      curecast shortcut register.xlsx
      curecast shortcut
    """
    from pyshortcuts import make_shortcut

    if data is not None and not data.is_file():
        raise InputError(
            f"There is no file {data}. Drag your register into this window to name it."
        )
    path = (data or Path.home() / "curecast.sqlite").resolve()
    if odd := _UNQUOTABLE.search(path.as_posix()):
        raise InputError(f"A shortcut cannot name a path with {odd[0]!r} in it. Rename {path}.")
    option = "--database " if path.suffix.lower() == ".sqlite" else ""
    made = make_shortcut(
        f'-m curecast serve {option}"{path.as_posix()}"',
        name=f"curecast {path.stem.replace('.', ' ')}" if data else "curecast",
        description="Concrete strength forecasts and quality control",
        working_dir=str(Path.home()),
        startmenu=False,
        # The library quotes it on Windows only.
        executable=sys.executable if sys.platform == "win32" else f'"{sys.executable}"',
    )
    note(f"Made {Path(made.desktop_dir, made.target)}. Keep its window open while you work.")
