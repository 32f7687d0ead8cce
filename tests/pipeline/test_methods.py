"""Every method goes through the same search, storage and report."""

from pathlib import Path

import numpy as np
import pytest

import milsri_jax as ms
from milsri_jax.methods.baselines import RULES
from milsri_jax.methods.catalogue import ALL_SHOTS, METHODS
from milsri_jax.methods.folds import assign_folds

SHAPE = {"events": 2, "positives": 20, "negatives": 30, "dim": 128, "mean_shots": 3, "strength": 8}
NETWORK = {"hidden": 16, "learning_rate": 0.01, "rounds": [5, 15]}


@pytest.fixture(scope="module")
def data():
    return ms.med_like(**SHAPE)


@pytest.mark.parametrize(
    "method",
    [m if m == "witness_svm" else pytest.param(m, marks=pytest.mark.slow) for m in METHODS],
)
def test_a_method_is_tuned_saved_and_reported(data, method, tmp_path):
    options = NETWORK if METHODS[method].network else {"kernel": "linear", "scaling": "norm"}
    trained, new = ms.train(data, method=method, folds=2, **options), ms.med_like(1, **SHAPE)
    assert ms.evaluate(trained, new)["auc"] > 0.8
    trained.save(tmp_path / "model")
    saved = filter(Path.is_file, (tmp_path / "model").rglob("*"))
    assert not any(bytes(tmp_path) in file.read_bytes() for file in saved)
    loaded = ms.Detector.load(tmp_path / "model")
    assert (loaded.method, loaded.settings) == (method, trained.settings)
    np.testing.assert_array_equal(loaded.predict(new).log_odds, trained.predict(new).log_odds)
    assert ms.train(data, settings_from=loaded, folds=2).settings == trained.settings
    ms.write_report(loaded, new, tmp_path / "report.html", training_data=data)
    assert f"from a {method} model" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("method", list(RULES))
def test_held_out_scores_are_those_of_a_fit_without_the_fold(data, method):
    one = data.with_events(["event_0"])
    found = ms.train(one, method=method, search="none", scaling="none", folds=2, C=3, rounds=2)
    held_out = assign_folds(one.signs, one.groups, 2, 0) == 0
    fit = ms.fit_rule(method, one.bags, one.labels, 3, use=one.use[:, 0] & ~held_out, max_rounds=2)
    expected = ms.bag_scores(fit, one.bags, ALL_SHOTS if method == "sparse_mil" else 1)[0]
    scores = found.by_event["event_0"].held_out_scores
    assert np.corrcoef(scores[held_out], expected[held_out])[0, 1] > 0.9  # shots tie on the margin


def test_another_methods_setting_is_refused(data):
    with pytest.raises(ValueError, match="A setting of topk is 'lam'"):
        ms.train(data, method="topk", lam=0.1)
