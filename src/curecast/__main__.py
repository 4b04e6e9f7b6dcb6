"""Where the `curecast` command and `python -m curecast` start."""

import gc
import sys

INTERRUPTED = 130


def main() -> None:
    """Run the command line. Ctrl-C ends it quietly, even while it is still loading."""
    # Looking for cycles among the libraries' objects, as they load and at exit, takes about a
    # sixth of a short command's time. A server runs for days, and must go on looking.
    if "serve" not in sys.argv:
        gc.set_threshold(100_000)
    try:
        from curecast.cli import main as command_line

        command_line.main()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
