"""Most problems here are 200 x 8, so that they share one compilation."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import milsri_jax as ms
from milsri_jax.core import solver
from tests.references import assert_optimal, svm_objective, svm_optimum

ROWS, DIM = 200, 8
Y = np.where(np.arange(ROWS) % 3 == 0, 1, -1)
X = (np.random.default_rng(0).normal(size=(ROWS, DIM)) + 0.5 * Y[:, None]).astype(np.float32)
WEIGHTS = np.random.default_rng(1).uniform(0.1, 3, ROWS)
TIGHT = 1e-5


def solve_padded(x, y, weights=1.0, **settings):
    """Solves a smaller problem in the shared shape, with zero columns and rows of weight 0."""
    x = np.asarray(x, np.float32).reshape(len(y), -1)
    rows = (0, ROWS - len(x))
    weights = np.pad(np.broadcast_to(weights, len(x)), rows)
    x = np.pad(x, (rows, (0, DIM - x.shape[1])))
    return ms.solve_svm(x, np.pad(y, rows), weights, **settings)


def lane(svm, k):
    return jax.tree.map(lambda field: np.asarray(field)[k], svm)


def changed(array, index, value):
    array = np.array(array, float)
    array[index] = value
    return array


def assert_same_model(first, second):
    assert_allclose(first.objective, second.objective, rtol=2 * TIGHT)
    assert_allclose(first.w, second.w, atol=0.01)
    assert_allclose(first.b, second.b, atol=0.01)


@pytest.mark.parametrize(
    ("weights", "w", "b", "value"),
    [
        ((1, 1, 0), 1, -2, 0.5),
        ((1, 0.25, 0), 0.5, -1.5, 0.375),
        ((1, 1, 1), 0, 1, 2),
        ((0.1, 0.1, 0), 0.2, -0.4, 0.18),  # no free support vector: b is a midpoint
    ],
)
def test_three_points_give_the_models_worked_by_hand(weights, w, b, value):
    svm = solve_padded([1, 3, 0], [-1, 1, 1], weights, tol=TIGHT)
    assert_allclose([svm.w[0], svm.b, svm.objective], [w, b, value], atol=1e-3)


def test_three_points_give_the_alphas_worked_by_hand():
    svm = solve_padded([1, 3, 0], [-1, 1, 1], (1, 1, 0), tol=TIGHT)
    assert_allclose(svm.alpha[:3], [0.5, 0.5, 0], atol=1e-3)


def test_shifting_the_features_moves_only_the_bias():
    svm = solve_padded([101, 103, 100], [-1, 1, 1], (1, 1, 0), tol=1e-4)
    assert_allclose([svm.w[0], svm.b], [1, -102], rtol=1e-3)


@pytest.mark.parametrize("tol", [0.1, 1e-3, TIGHT])
@pytest.mark.parametrize("C", [1e-4, 0.01, 1, 100])
def test_weighted_problem_is_solved_to_the_tolerance(C, tol):
    assert_optimal(ms.solve_svm(X, Y, WEIGHTS, C, tol=tol), X, Y, WEIGHTS, C, tol=tol)


@pytest.mark.parametrize("C", [1, 1e3, 1e6])
def test_separable_classes_get_the_hard_margin(C):
    x = X + np.float32(2) * np.float32(Y[:, None])
    assert_optimal(ms.solve_svm(x, Y, C=C), x, Y, C=C)


def test_alpha_is_feasible_and_its_value_is_within_the_gap():
    svm = ms.solve_svm(X, Y, WEIGHTS, C=2)
    alpha = np.asarray(svm.alpha, float)
    assert np.all((alpha >= 0) & (alpha <= np.float32(2 * WEIGHTS)))
    assert abs(alpha @ Y) <= 1e-6 * alpha.sum()
    dual = alpha.sum() - np.sum(((alpha * Y) @ X) ** 2) / 2
    assert 0 <= svm_objective(svm, X, Y, WEIGHTS, 2) / dual - 1 <= svm.gap


def test_integer_weights_equal_repeated_rows():
    repeats = np.random.default_rng(2).integers(0, 4, 60)
    weighted = solve_padded(X[:60], Y[:60], repeats, tol=TIGHT)
    repeated = solve_padded(X[:60].repeat(repeats, 0), Y[:60].repeat(repeats), tol=TIGHT)
    assert_same_model(weighted, repeated)


def test_zero_weight_equals_removal_whatever_the_row_holds():
    kept = np.arange(ROWS) % 4 > 0
    svm = ms.solve_svm(changed(X, ~kept, 1e8), Y, kept, tol=TIGHT)
    assert_same_model(svm, solve_padded(X[kept], Y[kept], tol=TIGHT))
    assert not np.asarray(svm.alpha)[~kept].any()


def test_row_order_changes_nothing():
    order = np.random.default_rng(3).permutation(ROWS)
    assert_same_model(ms.solve_svm(X[order], Y[order], tol=TIGHT), ms.solve_svm(X, Y, tol=TIGHT))


@pytest.mark.parametrize("y", [Y > 0, (Y > 0).astype(np.uint8), 7.5 * Y, 1e-60 * Y, Y.tolist()])
def test_label_spelling_changes_nothing(y):
    assert_array_equal(ms.solve_svm(X, y).w, ms.solve_svm(X, Y).w)


def test_arguments_are_not_modified():
    given = X.copy(), Y.copy(), WEIGHTS.copy()
    ms.solve_svm(*given, C=3)
    jax.tree.map(assert_array_equal, given, (X, Y, WEIGHTS))


@pytest.mark.parametrize("margins", [0.01, 1000, np.random.default_rng(4).normal(size=ROWS)])
def test_margins_may_be_any_number_or_one_per_row(margins):
    assert_optimal(ms.solve_svm(X, Y, margins=margins), X, Y, margins=margins)


def test_margins_of_zero_need_no_model():
    svm = ms.solve_svm(X, Y, margins=0)
    assert svm.converged
    assert svm_objective(svm, X, Y, margins=0) == 0


def test_lanes_equal_separate_solves():
    y = np.stack([Y, -Y, np.where(X[:, 0] > 0, 1, -1)])
    weights = np.stack([WEIGHTS, np.arange(ROWS) < 50, np.ones(ROWS)])
    margins, C = np.stack([np.ones(ROWS), WEIGHTS, np.full(ROWS, 0.5)]), np.array([0.01, 1, 100])
    lanes = ms.solve_svm(X, y, weights, C, margins)
    for k, problem in enumerate(zip(y, weights, C, margins, strict=True)):
        assert_optimal(lane(lanes, k), X, *problem)
        assert_allclose(lanes.objective[k], ms.solve_svm(X, *problem).objective, rtol=1e-3)


def test_lanes_share_the_arguments_that_have_no_lane_axis():
    lanes = ms.solve_svm(X, Y, WEIGHTS, C=[0.1, 1, 10])
    for k, C in enumerate([0.1, 1, 10]):
        assert_optimal(lane(lanes, k), X, Y, WEIGHTS, C)


@pytest.mark.parametrize(
    "earlier",
    [{}, {"C": 100}, {"C": 1e-3}, {"weights": np.arange(ROWS) < 30}, {"y": -Y}, {"margins": 50}],
)
def test_a_warm_start_from_any_problem_reaches_the_optimum(earlier):
    init = ms.solve_svm(X, **{"y": Y} | earlier)
    weights = WEIGHTS * (np.arange(ROWS) % 5 > 0)
    assert_optimal(ms.solve_svm(X, Y, weights, init=init), X, Y, weights)


def test_a_warm_start_keeps_its_progress():
    exact = ms.solve_svm(X, Y, tol=TIGHT)
    assert ms.solve_svm(X, Y, tol=1, init=exact).gap < 1e-3 < ms.solve_svm(X, Y, tol=1).gap


@pytest.mark.parametrize("dtype", [np.float16, pytest.param(jnp.bfloat16, marks=pytest.mark.slow)])
def test_half_precision_features_are_solved_in_float32(dtype):
    x = (40 * X + 300).astype(dtype)  # a squared norm would overflow float16
    svm = ms.solve_svm(x, Y, C=1e-3)
    assert svm.w.dtype == np.float32
    assert_optimal(svm, x, Y, C=1e-3)


def test_integer_features_are_read_as_numbers():
    x = np.round(3 * X).astype(np.int8)
    assert_optimal(ms.solve_svm(x, Y), x, Y)


@pytest.mark.slow
def test_float64_certifies_a_tighter_tolerance():
    with jax.enable_x64():
        svm = jax.device_get(ms.solve_svm(X.astype(float), Y, tol=1e-9))
    assert svm.gap <= 1e-9
    assert_allclose(svm_objective(svm, X, Y), svm_optimum(X, Y), rtol=2e-7)


def test_changing_a_setting_does_not_recompile(caplog):
    first = ms.solve_svm(X, Y)
    with jax.log_compiles():
        second = ms.solve_svm(X, Y > 0, WEIGHTS, C=3, margins=WEIGHTS, tol=0.01)
        assert "Compiling" not in caplog.text
        jax.jit(lambda a, b: a - b)(first.b, second.b)
        assert "Compiling" in caplog.text


def test_under_jit_and_vmap_bad_input_fails_its_own_problem_only():
    good = {"x": X, "y": Y, "weights": WEIGHTS, "C": 1, "margins": 1, "tol": 1e-3}
    faults = {
        "none": {},
        "NaN feature": {"x": changed(X, (5, 2), np.nan)},
        "infinite feature": {"x": changed(X, (5, 2), np.inf)},
        "one class": {"y": np.ones(ROWS)},
        "NaN label": {"y": changed(Y, 4, np.nan)},
        "negative weight": {"weights": changed(WEIGHTS, 4, -1)},
        "no weight": {"weights": 0 * WEIGHTS},
        "zero C": {"C": 0},
        "negative C": {"C": -1},
        "negative C and weights": {"C": -1, "weights": -WEIGHTS},
        "NaN margin": {"margins": np.nan},
        "zero tol": {"tol": 0},
        "infinite tol": {"tol": np.inf},
    }
    batch = {key: np.float32([(good | f)[key] for f in faults.values()]) for key in good}
    svm = jax.jit(jax.vmap(ms.solve_svm))(**batch)
    assert np.array(list(faults))[svm.converged].tolist() == ["none"]
    assert_optimal(lane(svm, 0), X, Y, WEIGHTS)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"x": changed(X, (5, 2), np.nan)}, "Row 5: feature 2 is nan"),
        ({"x": changed(X, (0, 7), -np.inf)}, "Row 0: feature 7 is -inf"),
        ({"x": changed(X, (9, 1), 1e30)}, r"Row 9: feature 1 is 1e\+30"),
        ({"x": X[0]}, r"shape \[8\]; expected \[shots, features\]"),
        ({"x": X[:, :0]}, r"shape \[200, 0\]"),
        ({"x": X * 1j}, "real numbers"),
        ({"y": np.ones(ROWS)}, "no negative row"),
        ({"y": np.zeros(ROWS)}, "no positive row"),
        ({"y": [Y, -(Y**2)]}, "no positive row to train on for lane 1"),
        ({"y": changed(Y, 4, np.nan)}, r"y\[4\] is nan"),
        ({"y": Y.astype(str)}, "y must be finite"),
        ({"y": Y[1:]}, r"y has shape \[199\]; expected \[200\]"),
        ({"y": Y[:, None]}, r"y has shape \[200, 1\]"),
        ({"y": [[1, -1], [1]]}, "y must be an array, but its rows differ in length"),
        ({"weights": Y > 0}, "no negative row"),
        ({"weights": changed(WEIGHTS, 3, -1)}, r"weights\[3\] is -1"),
        ({"weights": WEIGHTS[1:]}, r"weights has shape \[199\]"),
        ({"C": 0}, "C must be positive"),
        ({"C": np.inf}, "C must be positive"),
        ({"C": None}, "C must be positive"),
        ({"C": []}, r"C has shape \[0\]"),
        ({"C": [1, 2], "y": [Y, Y, Y]}, r"C has shape \[2\]"),
        ({"margins": np.nan}, "margins must be finite"),
        ({"margins": [1, 2]}, r"margins has shape \[2\]"),
        ({"tol": 0}, "tol must be from 1e-05 to 1 in float32"),
        ({"tol": 2}, "tol must be from"),
        ({"tol": [1e-3, 1e-3]}, r"tol has shape \[2\]"),
    ],
)
def test_bad_input_is_named(fault, message):
    with pytest.raises(ValueError, match=message):
        ms.solve_svm(**{"x": X, "y": Y} | fault)


@pytest.mark.parametrize("field", ["w", "b", "alpha"])
def test_a_bad_warm_start_is_named(field):
    init = ms.solve_svm(X, Y)
    with pytest.raises(ValueError, match=rf"init.{field} has shape \[3\]"):
        ms.solve_svm(X, Y, init=init._replace(**{field: np.zeros(3)}))
    with pytest.raises(ValueError, match=f"init.{field} must be finite"):
        ms.solve_svm(X, Y, init=init._replace(**{field: np.nan * np.array(getattr(init, field))}))


@pytest.mark.parametrize("row", [0 * X[0], X[0], 1e6 * X[0]], ids=["zero", "small", "large"])
@pytest.mark.parametrize("y", [Y, np.arange(ROWS) % 2], ids=["uneven", "even"])
def test_identical_rows_give_no_direction(row, y):
    x = np.tile(row, (ROWS, 1))
    svm = ms.solve_svm(x, y)
    assert_optimal(svm, x, y)
    assert not np.any(svm.w)


AWKWARD = {
    "offset": lambda size: X + size,
    "column scales": lambda size: X * np.geomspace(1 / size, size, DIM),
    "scale": lambda size: X * size,
    "outlier": lambda size: changed(X, 5, size),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_features_awkward_by_a_factor_of_100_are_solved(kind):
    x = np.float32(AWKWARD[kind](100))
    assert_optimal(ms.solve_svm(x, Y), x, Y)


@pytest.mark.parametrize("size", [1e3, 1e4, 1e6])
@pytest.mark.parametrize("kind", AWKWARD)
def test_features_beyond_float32_never_give_a_wrong_answer_in_silence(kind, size):
    x = np.float32(AWKWARD[kind](size))
    with warnings.catch_warnings(record=True, action="always") as warned:
        try:
            svm = ms.solve_svm(x, Y)
        except ms.ConvergenceError as error:
            svm, refusal = None, str(error)
    if svm is None:
        assert "Standardise the features" in refusal
    else:
        assert svm_objective(svm, x, Y) / svm_optimum(x, Y) - 1 <= svm.gap <= 0.01
        assert [w.category for w in warned] == [ms.ConvergenceWarning] * (not svm.converged)


def test_a_hopeless_offset_is_refused_with_the_remedy():
    with pytest.raises(ms.ConvergenceError, match="Standardise the features"):
        ms.solve_svm(X + 1e7, Y)


@pytest.mark.slow
@pytest.mark.parametrize("place", [0, 1.4, 3], ids=["inside", "edge", "apart"])
def test_one_positive_among_100_000(place):
    x = np.random.default_rng(5).normal(size=(100_000, DIM)).astype(np.float32)
    y = np.arange(len(x)) == 777
    x[y] = place
    assert_optimal(ms.solve_svm(x, y), x, y)


@pytest.mark.slow
def test_wide_features_get_the_finish_when_the_sweeps_stall(monkeypatch):
    x = X * np.logspace(-2, 2, DIM, dtype=np.float32)
    wide, finishes = np.pad(x, ((0, 0), (0, 2000))), []
    solve = solver.solve
    monkeypatch.setattr(solver, "solve", lambda *a: finishes.append(a[-1]) or solve(*a))
    svm = ms.solve_svm(wide, Y, C=10)
    assert finishes == [False, True]
    assert_optimal(svm._replace(w=svm.w[:DIM]), x, Y, C=10)


@pytest.mark.slow
def test_a_start_that_is_worse_than_none_does_not_stall_the_sweeps(monkeypatch):
    """Noisy labels put every alpha at its bound. Without the noisy rows, they no longer cancel."""
    monkeypatch.setattr(solver, "finish", lambda space, problem, solution, *_: solution)
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(60_000, 41)) / 41**0.5, rng.choice([-1, 1], 60_000)
    noisy = ms.solve_svm(x, y)
    margins = y * (x @ np.asarray(noisy.w) + float(noisy.b))
    kept = np.where(y > 0, margins > np.quantile(margins[y > 0], 0.9), x @ np.asarray(noisy.w) < 0)
    warm, cold = ms.solve_svm(x, y, kept, init=noisy, tol=0.01), ms.solve_svm(x, y, kept, tol=0.01)
    assert warm.converged
    assert_allclose(warm.objective, cold.objective, rtol=0.01)


@pytest.mark.slow
def test_light_costs_do_not_set_the_bias_swinging(monkeypatch):
    """sMIL's problem: each class's losses are averaged, and positives need only a low score."""
    monkeypatch.setattr(solver, "finish", lambda space, problem, solution, *_: solution)
    data = ms.med_like(events=1, positives=50, negatives=600, dim=203)
    for C in (1, 10, 100):
        assert ms.fit_rule("smil", data.bags, data.labels[:, 0], C, tol=0.01).converged


@pytest.mark.slow
def test_an_optimum_of_zero_is_certified_with_a_model_that_still_ranks(monkeypatch):
    monkeypatch.setattr(solver, "finish", lambda space, problem, solution, *_: solution)
    x, y = np.random.default_rng(0).normal(size=(20_000, 43)), np.arange(20_000) < 20
    svm = ms.solve_svm(x, y)
    assert svm.converged
    assert 40 <= svm_objective(svm, x, y) <= 40.04
    assert len(np.unique(np.float32(x @ np.asarray(svm.w) + float(svm.b)))) > 500


@pytest.mark.slow
def test_momentum_restarts_when_it_erodes_the_dual_slowly(monkeypatch):
    """100 means against 100,000 shots, most of which lie near the margin. It needs 40 sweeps."""
    monkeypatch.setattr(solver, "_MAX_SWEEPS", 120)
    monkeypatch.setattr(solver, "finish", lambda space, problem, solution, *_: solution)
    data = ms.med_like(events=1, world=1)
    assert ms.fit_rule("witness_svm", data.bags, data.labels[:, 0], max_rounds=1).converged
