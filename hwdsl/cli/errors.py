"""Exit codes, and errors as the user should see them: with their own lines and none of ours."""

from __future__ import annotations

import sys
import traceback
from enum import IntEnum

from hwdsl.ir import Location
from hwdsl.ir.errors import HardwareError, InternalError, ToolError
from hwdsl.ir.location import is_ours, is_users

_MOST_FRAMES = 12


class Exit(IntEnum):
    OK = 0
    FOUND = 1  # a check has found a fault
    ERROR = 2
    UNDECIDED = 3  # a check has neither found a fault nor ruled one out
    INTERNAL = 70
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class UsageError(Exception):
    """A mistake on the command line: what it is, and perhaps the fix."""

    def __str__(self) -> str:
        return "\n  ".join(filter(None, self.args))


def report(error: BaseException, with_traceback: bool) -> Exit:
    frames = traceback.extract_tb(error.__traceback__)
    users = [
        Location(frame.filename, frame.lineno or 0)
        for frame in frames
        if is_users(frame.filename) and not frame.filename.startswith("<")
    ]
    status, innermost = Exit.ERROR, [place.with_text for place in users[-1:]]
    if isinstance(error, UsageError | ToolError):
        lines = [f"hwdsl: {error}"]
    elif isinstance(error, HardwareError):
        lines = _about_design(error, users)
    elif isinstance(error, SystemExit):
        lines = ["hwdsl: the design's code ended the program", *innermost]
        lines.append('Put what a script does under: if __name__ == "__main__":')
    elif isinstance(error, OSError) and not _ran_users_code(frames):
        names = [name for name in (error.filename2, error.filename) if name]
        lines = [f"hwdsl: {names[0]}: {error.strerror}" if names else f"hwdsl: {error}"]
    elif isinstance(error, SyntaxError):
        lines = [f"{type(error).__name__}: {error.msg}"]
        if error.filename and error.lineno:
            lines.append(Location(error.filename, error.lineno).with_text)
    elif _ran_users_code(frames) and not isinstance(error, InternalError):
        lines = [_headline(error), *innermost, *_callers(users[:-1])]
    else:
        status = Exit.INTERNAL
        lines = [_headline(error), "This is a fault in hwdsl. To report it, add --traceback."]
    if with_traceback:
        traceback.print_exception(error)
    else:
        print(*lines, sep="\n  ", file=sys.stderr)
    return status


def show_warning(message: object, *_: object, **__: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def _ran_users_code(frames: traceback.StackSummary) -> bool:
    """Whether the error arose under `designs._users_code`, and so counts as the user's."""
    return any(is_ours(frame.filename) and frame.name == "_users_code" for frame in frames)


def _about_design(error: HardwareError, users: list[Location]) -> list[str]:
    # With none of the user's code running, an error blames whatever started this command.
    launchers = {frame.filename for frame in traceback.extract_stack()}
    places = [place for place in error.where if place.file not in launchers]
    named = set(map(str, places))
    return [
        f"{type(error).__name__}: {error.what}",
        *dict.fromkeys(place.with_text for place in places),
        *filter(None, [error.fix]),
        *_callers([place for place in users if str(place) not in named] if places else []),
    ]


def _headline(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def _callers(places: list[Location]) -> list[str]:
    lines = list(dict.fromkeys(f"from {place.with_text}" for place in reversed(places)))
    return lines[:_MOST_FRAMES] + ["..."] * (len(lines) > _MOST_FRAMES)
