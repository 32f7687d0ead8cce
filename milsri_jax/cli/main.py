"""Runs a command, and turns what goes wrong into one line."""

import argparse
import json
import sys
import warnings

from absl import app, logging

from milsri_jax.cli.flags import parse


def main(flags: argparse.Namespace) -> int:
    logging.set_verbosity(logging.ERROR)
    warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
    try:
        from milsri_jax.cli import commands

        result, text = commands.run(flags)
    except (ValueError, OSError, MemoryError) as error:
        print(f"milsri {flags.command}: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(json.dumps(result) if flags.json else text)
    return 0


def run() -> None:
    app.run(main, flags_parser=parse)
