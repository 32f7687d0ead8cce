"""A module per command, each with a `run(flags)` that returns a `Result`."""

import argparse
import contextlib
import importlib
from collections.abc import Iterator

from milsri_jax.cli.commands.shared import Result
from milsri_jax.data.cache import cache_folder

_WITHOUT_JAX = ("shots", "trec")  # importing it would take longer than they do


def run(flags: argparse.Namespace) -> Result:
    with contextlib.nullcontext() if flags.command in _WITHOUT_JAX else _using_jax():
        return importlib.import_module(f"{__name__}.{flags.command}").run(flags)


@contextlib.contextmanager
def _using_jax() -> Iterator[None]:
    import jax

    if not jax.config.jax_compilation_cache_dir:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder()))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    try:
        yield
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise MemoryError(str(error).splitlines()[0]) from None
