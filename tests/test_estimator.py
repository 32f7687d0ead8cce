import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

import milsri_jax as ms
from milsri_jax.estimator import MILClassifier


def videos(seed, names=("calm", "fight")):
    """The second shot of each video shows its class, unless it is calm."""
    rng, y = np.random.default_rng(seed), np.resize(names, 48)
    X = [rng.normal(size=(rng.integers(3, 6), 4)) for _ in y]
    for bag, name in zip(X, y, strict=True):
        bag[1, len(name) % 4] += 8 * (name != "calm")
    return X, y


def test_string_labels_in_any_order():
    (X, y), (new, truth) = videos(0, ("fight", "calm")), videos(1)
    model = MILClassifier(p_neg=1).fit(X, y)
    assert model.classes_.tolist() == ["calm", "fight"]
    assert model.score(new, truth) > 0.9
    assert_allclose(model.predict_proba(new).sum(1), 1)
    assert (model.classes_[model.predict_proba(new).argmax(1)] == model.predict(new)).all()
    shots = model.shot_scores(new)
    assert list(map(len, shots)) == list(map(len, new))
    assert np.mean([own.argmax() == 1 for own in shots[1::2]]) > 0.9


@pytest.mark.slow
def test_model_selection_works():
    X, y = videos(0)
    model = clone(MILClassifier(p_neg=1, folds=3))
    assert is_classifier(model)
    assert cross_val_score(model, X, y, cv=3, scoring="roc_auc").min() > 0.9
    search = GridSearchCV(model, {"top": ["all", 1]}, cv=3, scoring="neg_log_loss").fit(X, y)
    assert search.best_params_ == {"top": 1}


@pytest.mark.slow
def test_fillers_change_nothing():
    X, y = videos(0)
    data = ms.Dataset(ms.Bags.from_list(X), y == "fight")
    expected = ms.train(data, search="none", rounds=1).predict(data).log_odds[:, 0]
    assert_allclose(MILClassifier(rounds=1).fit(X, y).decision_function(X), expected, atol=0.15)


@pytest.mark.slow
def test_three_classes():
    names = "run", "fight", "parade"
    model = MILClassifier(method="witness_svm").fit(*videos(0, names))
    assert model.score(*videos(1, names)) > 0.9


def test_mistakes_are_named():
    X, y = videos(0)
    with pytest.raises(NotFittedError):
        MILClassifier().predict(X)
    with pytest.raises(ValueError, match="48 bags, but 47 labels"):
        MILClassifier().fit(X, y[1:])
    with pytest.raises(ValueError, match=r"Bag 0 has shape \[4\]"):
        MILClassifier().fit(np.ones((48, 4)), y)
