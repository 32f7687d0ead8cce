"""`jax.jit` for the solver's large programs, whose first call is mostly compilation."""

from collections.abc import Callable
from typing import Any

import jax

from milsri_jax.core import checks


def jit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    plain = jax.jit(function, **options)
    if jax.__version_info__ >= (0, 11):
        return plain
    # XLA's older CPU code generator needs a third less time, and its code runs as fast.
    quick = jax.jit(function, compiler_options={"xla_cpu_use_fusion_emitters": False}, **options)

    def call(*args: Any) -> Any:  # only the outermost program may set options
        return (quick if outermost(args) else plain)(*args)

    return call


def outermost(args: Any) -> bool:
    """Whether a call with `args` would run now, and not become part of a larger program."""
    return not checks.traced((args, jax.device_put(0)))
