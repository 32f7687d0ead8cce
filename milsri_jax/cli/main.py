"""Runs a command, and turns what goes wrong into one line."""

import argparse
import json
import logging
import sys
import warnings

from absl import app

from milsri_jax import extras
from milsri_jax.cli import commands
from milsri_jax.cli.flags import parse

_SOME_VIDEOS_FAILED = 3


def main(flags: argparse.Namespace) -> int:
    warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
    # A cache that is full, read-only or damaged costs only time.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    try:
        result, text = commands.run(flags)
    except (ValueError, OSError, MemoryError, ModuleNotFoundError) as error:
        _list_failed(flags)
        print(f"milsri {flags.command}: {_one_line(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    failed = {"failed": flags.failed} if flags.failed else {}
    print(json.dumps(result | failed) if flags.json else text, flush=True)
    _list_failed(flags)
    return _SOME_VIDEOS_FAILED if failed else 0


def _list_failed(flags: argparse.Namespace) -> None:
    if flags.failed:
        lines = [f"  {video}: {reason}" for video, reason in flags.failed.items()]
        title = f"milsri {flags.command}: videos that could not be read, and were left out:"
        print(title, *lines, sep="\n", file=sys.stderr)


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, ModuleNotFoundError):
        return extras.explain(error)
    return " ".join(str(error).splitlines()) or "Out of memory."


def run() -> None:
    # Orbax's threads log a traceback each for a failure that is also raised, and their callbacks
    # may outlive its event loop.
    logging.disable(logging.ERROR)
    usual = sys.unraisablehook
    sys.unraisablehook = lambda e: None if str(e.exc_value) == "Event loop is closed" else usual(e)
    app.run(main, flags_parser=parse)
