"""Runs a command, and turns what goes wrong into one line."""

import argparse
import json
import logging
import sys
import warnings

from absl import app

from milsri_jax.cli.flags import parse


def main(flags: argparse.Namespace) -> int:
    warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
    # A cache that is full, read-only or damaged costs only time.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    try:
        from milsri_jax.cli import commands

        result, text = commands.run(flags)
    except (ValueError, OSError, MemoryError) as error:
        print(f"milsri {flags.command}: {_one_line(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(json.dumps(result) if flags.json else text)
    return 0


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return " ".join(str(error).splitlines()) or "Out of memory."


def run() -> None:
    # Orbax's threads log a traceback each for a failure that is also raised, and their callbacks
    # may outlive its event loop.
    logging.disable(logging.ERROR)
    usual = sys.unraisablehook
    sys.unraisablehook = lambda e: None if str(e.exc_value) == "Event loop is closed" else usual(e)
    app.run(main, flags_parser=parse)
