import subprocess
import sys

import pytest

import milsri_jax as ms


def test_importing_the_package_does_not_import_jax():
    code = "import sys, milsri_jax; print(sorted({'jax', 'numpy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_every_exported_name_loads():
    assert [getattr(ms, name).__name__.rpartition(".")[2] for name in ms.__all__] == ms.__all__


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'fitt'"):
        _ = ms.fitt
