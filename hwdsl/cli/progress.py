"""Progress messages on stderr, for steps that take more than a moment."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

SILENT_SECONDS = 2.0
_LOG_SECONDS = 30.0


@contextmanager
def progress(activity: str, quiet: bool) -> Iterator[None]:
    """On a terminal, one line that counts the seconds; in a log, a line now and then."""
    stream, started, finished = sys.stderr, time.monotonic(), threading.Event()
    is_terminal = stream.isatty()

    def show() -> None:
        wait, line = SILENT_SECONDS, ""
        while not quiet and not finished.wait(wait):
            line = f"hwdsl: {activity} ({time.monotonic() - started:.0f} s)"
            print(line, end="\r" if is_terminal else "\n", file=stream, flush=True)
            wait = 1.0 if is_terminal else _LOG_SECONDS
        if is_terminal and line:
            print(" " * len(line), end="\r", file=stream, flush=True)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
