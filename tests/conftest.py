import os
from pathlib import Path

import jax
import pytest

_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_configure(config):
    if config.option.markexpr == "not slow":  # their inputs are tiny, so compiling is their cost
        os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets that stands beside the repository."""
    if not _DATA.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("the public test data is not in ../shared/data")
    return _DATA


@pytest.fixture(scope="session", autouse=True)
def _compilation_cache(tmp_path_factory):
    """Lets workers and commands share their compilations, and keeps them out of the home folder."""
    base = tmp_path_factory.getbasetemp()
    folder = str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compiled")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = folder
    jax.config.update("jax_compilation_cache_dir", folder)


@pytest.fixture(autouse=True, scope="module")
def _room_for_programs():
    """Each compiled program takes up to thousands of Linux's 65,530 memory maps a process."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_text().count("\n") > 25_000:
        jax.clear_caches()
