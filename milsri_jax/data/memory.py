"""Refuses at once what could never fit, where the system would kill the process later."""

import contextlib
import functools
from pathlib import Path

import psutil

from milsri_jax.data.errors import Refused

MAP_IT = (
    "Save the features as a folder with `features.npy` and `lengths.npy`, in float16 if need be, "
    "which is read in place."
)

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@functools.cache
def capacity() -> int:
    with contextlib.suppress(OSError, ValueError):  # there is no such file, or it says "max"
        return min(int(_CONTAINER_LIMIT.read_text()), psutil.virtual_memory().total)
    return psutil.virtual_memory().total


def require(size: float, way_out: str = MAP_IT) -> None:
    if size > (most := capacity()):
        raise Refused(
            f"it needs about {size / 1e9:,.1f} GB of memory, and there is {most / 1e9:,.1f}. "
            + way_out
        )
