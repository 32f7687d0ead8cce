"""Runs commands in the test's own process."""

import contextlib
import io
import json
from typing import NamedTuple

import jax

from milsri_jax.cli.flags import parse
from milsri_jax.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def milsri(*arguments):
    """Runs a command in this process, and undoes the settings that it makes."""
    out, err = io.StringIO(), io.StringIO()
    threshold = jax.config.jax_persistent_cache_min_compile_time_secs
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = main(parse(["milsri", *map(str, arguments)]))
    finally:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", threshold)
    return Outcome(status, out.getvalue(), err.getvalue())


def result_of(*arguments):
    outcome = milsri(*arguments, "--json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def assert_refused(outcome, cause):
    assert (outcome.status, outcome.out) == (1, "")
    assert len(outcome.err.splitlines()) == 1
    assert cause in outcome.err
