"""The solver against an independent optimum on real data, in float32."""

import numpy as np
import pytest

import milsri_jax as ms
from tests.references import assert_optimal

SETS = [
    pytest.param("csv/musk1.csv", id="musk1"),
    pytest.param("csv/musk2.csv", id="musk2", marks=pytest.mark.slow),
    *(
        pytest.param(f"andrews/{name}_100x100_matlab.mat", id=name, marks=pytest.mark.slow)
        for name in ("elephant", "fox", "tiger")
    ),
]
SCALINGS = {
    "raw": lambda x: x,
    "unit_norm": lambda x: x / np.linalg.norm(x, axis=1, keepdims=True),
    "standardised": lambda x: (x - x.mean(0)) / np.where(np.ptp(x, 0) > 0, x.std(0), 1),
}


@pytest.fixture(scope="module", params=SETS)
def shots(request, shared_data):
    data = ms.load(shared_data / "mil_classic" / request.param)
    labels = np.repeat(np.ravel(data.labels), data.bags.lengths)
    return np.asarray(data.bags.features, float), labels


@pytest.mark.parametrize("C", [0.01, 0.1, 1, 10, 100])
@pytest.mark.parametrize("scaling", SCALINGS)
def test_solver_reaches_and_certifies_the_optimum(shots, scaling, C, record_property):
    x, y = SCALINGS[scaling](shots[0]).astype(np.float32), shots[1]
    svm = ms.solve_svm(x, y, C=C)
    assert svm.w.dtype == np.float32
    record_property("relative_error", float(assert_optimal(svm, x, y, C=C)))
