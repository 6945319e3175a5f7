"""The command line: parse, call a command, show the result."""

import errno
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import fitproof
from fitproof.cli.parser import outputs_in, parse
from fitproof.commands import COMMANDS
from fitproof.errors import InputError
from fitproof.results.phrases import printable

BAD_INPUT, INTERNAL_ERROR, INTERRUPTED = 2, 4, 130


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        if arguments is None:
            _tune_process()
        return _run(sys.argv[1:] if arguments is None else arguments)
    except InputError as error:
        return _refuse(str(error))
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return _refuse(f"{error.strerror}. Free some space, and run the command again.")
        sys.excepthook(*sys.exc_info())
        print("fitproof: this is a fault in fitproof, not in your data.", file=sys.stderr)
        return INTERNAL_ERROR
    finally:
        if arguments is None:  # nor need Python collect the libraries' objects as it exits
            gc.freeze()


def _tune_process() -> None:
    """Settings that only a command, which has its process to itself, may choose."""
    gc.set_threshold(200_000)  # early collections would only scan the imports
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # idle threads spin for 2**28 cycles


def _refuse(message: str) -> int:
    with suppress(OSError):
        print("fitproof:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    return BAD_INPUT


def _run(arguments: Sequence[str]) -> int:
    try:
        name, given = parse(arguments)
    except InputError:
        if arguments[0] in COMMANDS:
            getattr(fitproof, arguments[0]).call(
                outputs_in(arguments), command_line=True
            ).withdraw()
        raise
    if given.get("json") == "-" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8 whatever the locale

    from fitproof.io.files import STANDARD_OUTPUT, descriptor_of
    from fitproof.options import in_shell
    from fitproof.report import terminal  # after parsing, so that --help stays instant

    with in_shell():
        with terminal.progress():
            result, options = getattr(fitproof, name).call(given, command_line=True).execute()
        if options.json != "-" and descriptor_of(options.json or "-") != STANDARD_OUTPUT:
            terminal.show(result, report=None if options.no_report else options.report)
    return result.exit_status
