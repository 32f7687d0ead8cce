"""Brings a caller's feature matrix to the device, without a copy where that is possible."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from milsri_jax.core import checks
from milsri_jax.core.rows import unscaled

_ALIGNMENT = 64
_DEVICE_SHARE = 0.7  # of an accelerator's memory; the lanes need the rest


def aligned_empty(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """Like `np.empty`, but JAX on a CPU will share this buffer instead of copying it."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.empty(size + _ALIGNMENT, np.uint8)
    start = -buffer.ctypes.data % _ALIGNMENT
    return buffer[start : start + size].view(dtype).reshape(shape)


def storage_dtype(dtype: Any) -> np.dtype:
    """Half precision is kept; what JAX has no floating type for becomes float32."""
    if not np.can_cast(dtype, np.float64, "same_kind"):
        raise ValueError(f"Features must be real numbers, but have type {dtype}.")
    floating = jnp.issubdtype(dtype, jnp.floating)
    return jax.dtypes.canonicalize_dtype(np.dtype(dtype).newbyteorder("=") if floating else "f4")


def to_device(x: Any, axes: tuple[str, ...] = ("shots", "features")) -> jax.Array:
    """A floating array with the named axes, none of them empty."""
    if not isinstance(x, jax.Array):
        x = np.asarray(x)
    if x.ndim != len(axes) or 0 in x.shape:
        raise ValueError(f"Features have shape {list(x.shape)}; expected [{', '.join(axes)}].")
    dtype = storage_dtype(x.dtype)
    if isinstance(x, jax.Array):
        return x.astype(dtype)
    if x.dtype != dtype or x.ctypes.data % _ALIGNMENT or not x.flags.c_contiguous:
        source, x = x, aligned_empty(x.shape, dtype)
        with np.errstate(over="ignore"):  # reported later, as a value that is not finite
            x[...] = source
    # The CPU reads a memory map in place, and in chunks.
    return jax.device_put(x, None if fits_device(x.nbytes) else jax.local_devices(backend="cpu")[0])


def device_memory() -> int | None:
    """The bytes that one accelerator can hold, or None on a CPU."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")


def fits_device(size: int) -> bool:
    return size <= _DEVICE_SHARE * (device_memory() or math.inf)


def first_fault(x: jax.Array) -> tuple[int, str] | None:
    """The first row that no model can use and what is wrong with it, if `x` is concrete."""
    norms = checks.concrete(unscaled(x).squared_norms())
    if norms is None or np.isfinite(norms).all():
        return None
    row = int(np.argmin(np.isfinite(norms)))
    values = np.asarray(x[row], np.float64)
    column = np.argmax(np.abs(values))  # NaN counts as the largest
    return row, (
        f"feature {column} is {values[column]:g}. Features must be finite, and small enough to "
        f"square in {norms.dtype}. Fill in or remove the value."
    )
