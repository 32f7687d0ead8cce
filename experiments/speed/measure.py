"""Clocks, and a fresh process for first calls and peak memory."""

import multiprocessing
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import jax


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = jax.block_until_ready(job())
    return time.perf_counter() - start, result


def typical(job: Callable[[], Any], repeats: int = 5) -> tuple[float, Any]:
    """The median time after one call that compiles, and the result."""
    _, result = timed(job)
    return statistics.median(timed(job)[0] for _ in range(repeats)), result


def in_fresh_process(job: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    """The result of `job` where nothing is compiled yet, and that process's peak memory in GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, job, *args).result()


def gigabytes(file: str, field: str) -> float:
    """A field of one of Linux's memory reports."""
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path(file).read_text())[0]) * 1024 / 1e9


def _with_peak(job: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    jax.config.update("jax_enable_compilation_cache", False)
    # `getrusage` would report the parent's peak.
    return job(*args), gigabytes("/proc/self/status", "VmHWM")
