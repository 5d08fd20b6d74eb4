"""Keeps builds in the user's cache folder, by content, safely among any number of processes."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
import stat
from collections.abc import Callable
from pathlib import Path

from hwdsl.ir.errors import ToolError

_MOST_ENTRIES = {"runtime": 4, "models": 500}


def digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:32]


def identity(program: str) -> str:
    """Changes when a program is upgraded, and takes no run of it to find."""
    path = Path(program).resolve()
    return f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}"


def cached(kind: str, key: str, make: Callable[[Path], None]) -> Path:
    """The folder for a key. If it is missing or damaged, `make` fills it while others wait.

    The entry's lock file holds the checksum of the folder as it was made.
    """
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    shelf = base / "hwdsl" / "verilator-1" / kind
    entry, partial = shelf / key, shelf / f"{key}.partial"
    try:
        shelf.mkdir(parents=True, exist_ok=True)
        lock_path = shelf / f"{key}.lock"
        lock_path.touch()  # which marks the entry as recently used
        lock = lock_path.open("a+b")
    except OSError as error:
        raise ToolError(
            f"cannot write to {shelf} ({error.strerror}): set XDG_CACHE_HOME to another folder"
        ) from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        lock.seek(0)
        if lock.read() != _checksum(entry):
            shutil.rmtree(partial, ignore_errors=True)  # of a process that was killed
            partial.mkdir()
            try:
                make(partial)
                shutil.rmtree(entry, ignore_errors=True)
                entry.unlink(missing_ok=True)
                partial.rename(entry)
                lock.truncate(0)
                lock.write(_checksum(entry) or b"")
            finally:
                shutil.rmtree(partial, ignore_errors=True)
            _evict(shelf, _MOST_ENTRIES[kind])
    return entry


def _checksum(entry: Path) -> bytes | None:
    """Of the names, modes and contents of an entry's files; None if they cannot be read."""
    total = hashlib.sha256()
    try:
        for path in sorted(entry.iterdir()):
            total.update(f"{path.name} {path.stat().st_mode & stat.S_IRWXU}".encode())
            if path.is_file():
                with path.open("rb") as file:
                    total.update(hashlib.file_digest(file, "sha256").digest())
    except OSError:
        return None
    return total.hexdigest().encode()


def _evict(shelf: Path, most: int) -> None:
    """Removes the entries that have gone unused for longest."""
    with contextlib.suppress(FileNotFoundError):  # another process is doing the same
        for lock in sorted(shelf.glob("*.lock"), key=os.path.getmtime)[:-most]:
            # Renamed first, so that nobody finds half of an entry.
            partial = lock.with_suffix(".partial")
            with contextlib.suppress(OSError):
                lock.with_suffix("").rename(partial)
            shutil.rmtree(partial, ignore_errors=True)
            lock.unlink()
