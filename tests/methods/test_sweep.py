import jax
import numpy as np
import pytest

import milsri_jax as ms
from milsri_jax.methods import lanes

POINTS = ms.grid(lam=[0.05, 0.3, 100], gamma=[0.1, 1])
TOL = 1e-9


@pytest.fixture(scope="module")
def data():
    """In float64 and with even classes, so that rounding decides no shot's selection."""
    data = ms.med_like(events=2, positives=20, negatives=20, dim=16, mean_shots=6, strength=4)
    with jax.enable_x64():
        features = np.asarray(data.bags.features, float)
        yield data.replace(bags=ms.Bags.from_packed(features, data.bags.lengths))


@pytest.fixture(scope="module")
def fits(data):
    return ms.sweep(data.bags, data.labels, POINTS, use=data.use, max_rounds=3, tol=TOL)


def test_each_lane_equals_its_own_fit(data, fits):
    assert fits.w.shape == (6, 2, 16)
    for g, point in enumerate(POINTS):
        alone = ms.fit(data.bags, data.labels, use=data.use, max_rounds=3, tol=TOL, **point)
        np.testing.assert_allclose(fits.w[g], alone.w, atol=0.03)
        np.testing.assert_allclose(fits.b[g], alone.b, atol=0.03)
        assert fits.rounds[g].tolist() == alone.rounds.tolist()
        assert fits.stop_reason[g].tolist() == alone.stop_reason.tolist()
    assert fits.converged.all()
    assert np.ptp(fits.w, axis=0).max() > 0.5  # the points do differ


def test_scores_keep_the_leading_axes(data, fits):
    shots = np.asarray(data.bags.features) @ fits.w[4, 1] + fits.b[4, 1]
    best = np.maximum.reduceat(shots, np.asarray(data.bags.starts))
    np.testing.assert_allclose(ms.bag_scores(fits, data.bags)[4, 1], best, atol=1e-5)


def test_equal_problems_are_solved_once(data):
    def solves(points):
        return ms.sweep(data.bags, data.labels[:, 0], points, max_rounds=2).solves

    assert solves(ms.grid(lam=[100, 200, 300], gamma=[0, 1])) == 1  # every shot stays
    assert solves(ms.grid(lam=[0.1, 0.1, 100], gamma=[0.1, 0.1])) == 2


@pytest.mark.parametrize("plan", [lanes.Plan(1, 1, 4), lanes.Plan(3, 2, 12)])
def test_chunking_and_shared_passes_change_nothing(data, fits, monkeypatch, plan):
    monkeypatch.setattr(lanes, "plan", lambda *_: plan)
    chunked = ms.sweep(data.bags, data.labels, POINTS, use=data.use, max_rounds=3, tol=TOL)
    np.testing.assert_allclose(chunked.w, fits.w, atol=0.03)
    np.testing.assert_array_equal(chunked.rounds, fits.rounds)


def test_more_rows_get_fewer_lanes_at_once():
    def plan(rows):
        return lanes.plan(np.broadcast_to(np.float16(0), (rows, 64)), 20, 320)

    few, many = plan(10_000), plan(10_000_000)
    assert few.width > many.width == many.groups == 1
    assert few.in_flight > many.in_flight >= 1


@pytest.mark.parametrize(
    ("points", "message"),
    [([], "no points"), ([{"lambda": 1}], "Cannot sweep 'lambda'"), ([{"C": -1}], "C must be")],
)
def test_bad_grids_are_named(data, points, message):
    with pytest.raises(ValueError, match=message):
        ms.sweep(data.bags, data.labels, points)
