"""The sizes of the solver's steps, which follow the kind of device."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax

from milsri_jax.core import checks


class Tuning(NamedTuple):
    block: int  # rows in a step of the descent
    inner_steps: int  # on the block's Gram matrix; 0 takes one plain gradient step
    marked_rows: int  # gathered at once for a sum
    chunk_values: int  # of the features, centred at once
    sorted_values: int  # sorted at once
    width: int  # the most lanes that share a block
    batched_rules: bool  # whether lanes take their rule's step together, or one by one


# A CPU wants little arithmetic on what stays in its caches. An accelerator wants few launches.
CPU = Tuning(128, 0, 128, 2**21, 2**10, 16, False)
ACCELERATOR = Tuning(4096, 16, 8192, 2**27, 2**16, 64, True)

_chosen = jax.make_user_context(None)  # part of every compilation's key


def tuning() -> Tuning:
    return _chosen.value or (CPU if jax.default_backend() == "cpu" else ACCELERATOR)


def tuned_for(platform: str | Tuning) -> Any:
    """A context in which programs are traced for "cpu", "gpu" or "tpu", as `jax.export` needs."""
    if isinstance(platform, str):
        return _chosen(CPU if platform == "cpu" else ACCELERATOR)
    return _chosen(platform)


@contextlib.contextmanager
def following(features: jax.Array) -> Iterator[None]:
    """Features that are too large for the accelerator stay on the CPU, and so does their work."""
    elsewhere = (
        jax.default_backend() != "cpu"
        and not checks.traced(features)
        and next(iter(features.devices())).platform == "cpu"
    )
    with tuned_for("cpu") if elsewhere else contextlib.nullcontext():
        yield
