"""Checks at the public boundary.

Nothing can raise on a traced value. There a check returns whether it passed, and `nan_unless`
turns that into a solve that fails.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

SMALLEST_TOL = 1e-5  # what float32 can still certify
USABLE_GAP = 1e-2


class ConvergenceError(ValueError):
    """The solver could not show that its model is near the optimum."""


class ConvergenceWarning(UserWarning):
    """The model is within 1% of the optimum, but not within `tol`."""


def traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def concrete(value: Any) -> np.ndarray | None:
    """`value` on the host, or None while it is being traced."""
    return None if traced(value) else np.asarray(value)


def as_array(value: Any, dtype: Any) -> Any:
    """Converts on the host where it can, since each eager JAX operation is a compilation."""
    host = concrete(value)
    return jnp.asarray(value, dtype) if host is None else host.astype(dtype)


def nan_unless(passed: Any, value: Any) -> Any:
    return value if passed is True else jnp.where(passed, value, jnp.nan)


def require(
    name: str, value: Any, expected: str, holds: Callable[[np.ndarray], Any], where: Any = True
) -> Any:
    """Raises unless every entry of `value` is a finite number for which `holds`."""
    try:
        values = concrete(value)
    except ValueError:
        raise ValueError(f"{name} must be an array, but its rows differ in length.") from None
    if values is None:
        array: Any = jnp.asarray(value)
        return jnp.all(jnp.isfinite(array) & holds(array), where=where)
    if not np.can_cast(values.dtype, np.float64, "same_kind"):
        raise ValueError(f"{name} must be {expected}, but holds values of type {values.dtype}.")
    good = np.isfinite(values) & holds(values) | np.logical_not(where)
    if not good.all():
        place = np.unravel_index(np.argmin(good), good.shape)
        index = f"[{', '.join(map(str, place))}]" if place else ""
        raise ValueError(f"{name} must be {expected}, but {name}{index} is {values[place]}.")
    return True


def finite(name: str, value: Any) -> Any:
    return require(name, value, "finite", lambda _: True)


def positive(name: str, value: Any) -> Any:
    return require(name, value, "positive and finite", lambda v: v > 0)


def non_negative(name: str, value: Any) -> Any:
    return require(name, value, "finite and at least 0", lambda v: v >= 0)


def fraction(name: str, value: Any) -> Any:
    return require(name, value, "between 0 and 1", lambda v: (v >= 0) & (v <= 1))


def count(name: str, value: Any) -> Any:
    return require(name, value, "a whole number, 1 or more", lambda v: (v >= 1) & (v % 1 == 0))


def one_of(name: str, value: Any, options: Sequence[str]) -> None:
    if value not in options:
        raise ValueError(f"{name} is {value!r}; expected one of {', '.join(options)}.")


def one_count(name: str, value: Any) -> int:
    count(name, value)
    shape(name, value, ())
    return int(value)


def as_flags(name: str, value: Any) -> Any:
    """`value` as booleans. Indices or an additive mask would convert too, to the wrong thing."""
    require(name, value, "True or False", lambda v: (v == 0) | (v == 1))
    return as_array(value, bool)


def folds(value: Any) -> None:
    require("folds", value, "a whole number from 2 to 1000", lambda v: np.isin(v, range(2, 1001)))


def tolerance(tol: Any, dtype: Any) -> Any:
    shape("tol", tol, ())
    smallest = SMALLEST_TOL if dtype == np.float32 else 1e-12
    expected = f"from {smallest:g} to 1 in {np.dtype(dtype)}"
    return require("tol", tol, expected, lambda v: (v >= 0.999 * smallest) & (v <= 1))


def shape(name: str, value: Any, *allowed: tuple[int, ...]) -> None:
    found = jnp.asarray(value).shape if traced(value) else np.shape(value)
    if found not in allowed:
        options = " or ".join(str(list(option)) for option in dict.fromkeys(allowed))
        raise ValueError(f"{name} has shape {list(found)}; expected {options}.")


def not_empty(name: str, value: Any) -> None:
    if 0 in value.shape:
        raise ValueError(f"{name} has shape {list(value.shape)}, which leaves nothing to solve.")


def both_classes(signs: Any, unit: str, lane: str) -> None:
    """`signs` is [lanes, N], with 0 for what is left out."""
    signs = concrete(signs)
    if signs is None:
        return
    for kind, present in (("positive", (signs > 0).any(1)), ("negative", (signs < 0).any(1))):
        if not present.all():
            where = f" for {lane} {np.argmin(present)}" if len(signs) > 1 else ""
            raise ValueError(
                f"There is no {kind} {unit} to train on{where}; both classes are needed. "
                "A label counts as positive when it is above 0."
            )


def converged(gap: Any, tol: Any) -> None:
    """Warns of a near miss, and raises when the model may be far from the optimum."""
    gap, tol = concrete(gap), concrete(tol)
    if gap is None or tol is None or np.all(gap <= tol):
        return
    message = (
        f"The solver stopped at a relative duality gap of {gap.max():.2g}, above tol = {tol:.2g}. "
        "This happens when features are huge, far from zero or on very different scales, or when "
        "C is very large. Standardise the features, or lower C."
    )
    if not np.all(gap <= np.maximum(tol, USABLE_GAP)):
        raise ConvergenceError(message)
    warnings.warn(message, ConvergenceWarning, stacklevel=3)
