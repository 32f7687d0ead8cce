"""A module per command, each with a `run(flags)` that returns a `Result`."""

import argparse
import importlib
import os
from pathlib import Path

import jax

from milsri_jax.cli.commands.shared import Result


def run(flags: argparse.Namespace) -> Result:
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        jax.config.update("jax_compilation_cache_dir", str(cache / "milsri_jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    try:
        return importlib.import_module(f"{__name__}.{flags.command}").run(flags)
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise MemoryError(str(error).splitlines()[0]) from None
