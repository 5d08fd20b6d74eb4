"""The `hwdsl` command. It is a program, and none of these modules is a public interface."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout

from . import commands, errors
from .errors import Exit
from .parser import make_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit code."""
    options = make_parser().parse_args(argv)
    output = sys.stdout
    try:
        with ExitStack() as stack:
            # What a design prints must not end up in Verilog that is being piped.
            stack.enter_context(redirect_stdout(sys.stderr))
            stack.enter_context(warnings.catch_warnings())
            warnings.showwarning = errors.show_warning
            if options.check_passes:
                from hwdsl.verify import checking_passes

                stack.enter_context(checking_passes())
            status = commands.run(options, output)
        output.flush()
        return status
    except KeyboardInterrupt:
        print("hwdsl: interrupted", file=sys.stderr)
        return Exit.INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), output.fileno())
        return Exit.PIPE_CLOSED
    except (Exception, SystemExit) as error:
        return errors.report(error, options.traceback)
