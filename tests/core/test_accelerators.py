"""The settings for a GPU or TPU, run here, and whole programs lowered for those."""

import re

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import milsri_jax as ms
from milsri_jax.core import backend, solver
from tests.references import assert_optimal

SHORT_BLOCKS = backend.ACCELERATOR._replace(block=96)  # so that a small problem takes several


@pytest.fixture(scope="module")
def data():
    return ms.med_like(events=1, positives=20, negatives=20, dim=24, mean_shots=8, strength=4)


def test_an_accelerators_steps_reach_the_optimum_without_the_finish(monkeypatch):
    monkeypatch.setattr(solver, "finish", lambda space, problem, solution, *_: solution)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        y, weights = rng.choice([-1, 1], 311), rng.integers(3, size=311)
        x = (rng.normal(size=(311, 30)) + rng.normal(size=(311, 1)) + 0.3 * y[:, None]) / 6
        with ms.tuned_for(SHORT_BLOCKS):
            assert_optimal(ms.solve_svm(x, y, weights), x, y, weights)


@pytest.mark.slow
def test_a_sweep_is_the_same_under_both(data):
    def swept(platform):
        with ms.tuned_for(platform), jax.enable_x64():  # so that rounding decides no selection
            bags = ms.Bags.from_packed(np.asarray(data.bags.features, float), data.bags.lengths)
            points = ms.grid(lam=[0.05, 0.3, 100], gamma=[0.1, 1])
            return ms.sweep(bags, data.labels, points, max_rounds=3, tol=1e-9)

    one, other = swept("cpu"), swept("gpu")
    assert_allclose(one.w, other.w, atol=0.03)
    assert one.rounds.tolist() == other.rounds.tolist()


@pytest.mark.parametrize("platform", ["tpu", pytest.param("cuda", marks=pytest.mark.slow)])
def test_fit_and_its_gradient_lower_in_float32_with_no_callback(data, platform):
    def value(bags, C):
        return ms.fit(bags, data.labels, C).w.sum()

    def program(x, C):
        return jax.value_and_grad(value, 1)(ms.Bags.from_padded(x, np.ones((40, 8))), C)

    with ms.tuned_for(platform):
        exported = jax.export.export(jax.jit(program), platforms=[platform])
        text = exported(np.ones((40, 8, 24), np.float32), 1.0).mlir_module()
    assert not re.search(r"[<x]f64>|custom_call @\w*callback|stablehlo.(send|recv|outfeed)", text)
    places = dict(re.findall(r"^(#loc\d+) = (.*)$", text, re.MULTILINE))
    products = re.findall(r"stablehlo.dot_general.*loc\((#loc\d+)\)", text)
    precise = re.findall(r"stablehlo.dot_general.*HIGHEST, HIGHEST.*loc\((#loc\d+)\)", text)
    rounded = set(products) - set(precise)
    assert precise
    assert rounded
    assert all("choose_direction" in places[place] for place in rounded)


def test_new_settings_and_second_calls_compile_nothing(data):
    labels, rng, compiled = data.labels[:, 0], np.random.default_rng(0), []

    def calls(scale):
        options = {"C": scale, "lam": 0.1 * scale, "gamma": scale, "p_pos": 0.1 * scale}
        use = rng.random(40) < 0.9
        fit = ms.fit(data.bags, labels, use=use, tol=1e-3 * scale, **options)
        ms.bag_scores(fit, data.bags)
        ms.sweep(data.bags, labels, [options, {}], use=use)

    def listen(event, *_, **__):
        compiled.append(event.endswith("jaxpr_to_mlir_module_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        calls(1)
        first = sum(compiled)
        calls(1), calls(2.5)
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert sum(compiled) == first > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "dtype"), [("milsri", "float64"), ("smil", "bfloat16"), ("attention", "float64")]
)
def test_training_in_x64_mode(data, method, dtype):
    options = {"method": method, "search": "none", "rounds": 2, "folds": 2}
    expected = ms.train(data, **options).predict(data).scores[:, 0]
    with jax.enable_x64():
        bags = ms.Bags.from_packed(data.bags.features.astype(dtype), data.bags.lengths)
        found = ms.train(data.replace(bags=bags), **options).predict(bags).scores[:, 0]
    assert found.dtype == (dtype if dtype == "float64" else "float32")
    assert np.corrcoef(found, expected)[0, 1] > 0.95
