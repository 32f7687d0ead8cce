import jax
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from milsri_jax.nn import cpu


@pytest.mark.parametrize(("backend", "height"), [("cpu", 1), ("cpu", 8), ("cpu", 14), ("tpu", 5)])
def test_each_form_of_the_convolution_matches_numpy(backend, height, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2, height, 5, 128), np.float32)
    kernel = rng.standard_normal((3, 3, 128, 4), np.float32)
    windows = sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))
    expected = np.einsum("nhwcij,ijco->nhwo", windows, kernel, dtype=np.float64)

    run = jax.jit(lambda kernel, x: cpu.framewise(cpu.convolution(kernel), x))
    np.testing.assert_allclose(run(kernel, x), expected, atol=1e-3)
    products = str(jax.make_jaxpr(run)(kernel, x)).count("conv_general_dilated")
    assert products == (6 if backend == "cpu" else 1)
