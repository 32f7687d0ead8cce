import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.metrics import accuracy_score, average_precision_score, roc_auc_score

import milsri_jax as ms
from milsri_jax.methods import search

VIDEOS, SHOTS, DIM = 60, 5, 8
CLASS_OF = np.arange(VIDEOS) % 4  # three events and a background
QUICK = {"search": "none", "C": [1, 10]}


def generated(seed=0, dtype=np.float32):
    """The first two shots of an event's video are shifted along that event's column."""
    x = np.random.default_rng(seed).normal(size=(VIDEOS, SHOTS, DIM))
    labels = CLASS_OF[:, None] == np.arange(3)
    x[:, :2, :3] += 6 * labels[:, None]
    shot_labels = (labels[:, None] & (np.arange(SHOTS) < 2)[:, None]).reshape(-1, 3)
    bags = ms.Bags.from_list(x.astype(dtype))
    return ms.Dataset(bags, labels, events=["a", "b", "c"], shot_labels=shot_labels.astype(int))


@pytest.fixture(scope="module")
def data():
    return generated()


@pytest.fixture(scope="module")
def detector(data):
    return ms.train(data, **QUICK)


def weights(detector):
    return np.array([own.model.w for own in detector.by_event.values()])


def test_finds_each_event_and_its_shots_in_new_videos(detector):
    test = generated(1)
    found = detector.predict(test)
    assert np.mean(found.predicted == test.labels) > 0.95
    assert (found.best_shot[test.labels] < 2).all()


def test_evaluate_agrees_with_scikit_learn(detector):
    test = generated(1).replace(labels=np.random.default_rng(0).random((VIDEOS, 3)) < 0.4)
    found, report = detector.predict(test), ms.evaluate(detector, test)
    truth, scores = test.labels[:, 1], found.scores[:, 1]
    assert report["events"]["b"] == pytest.approx(
        {
            "positives": truth.sum(),
            "accuracy": accuracy_score(truth, found.predicted[:, 1]),
            "auc": roc_auc_score(truth, scores),
            "ap": average_precision_score(truth, scores),
            "instance_auc": roc_auc_score(test.shot_labels[:, 1], found.shot_scores[:, 1]),
        }
    )
    assert report["map"] == pytest.approx(average_precision_score(test.labels, found.scores))


def test_no_search_fits_exactly_the_given_settings(data):
    given = {"C": 0.5, "lam": 0.3, "gamma": 0.2, "p_pos": 0.4, "p_neg": 0.9}
    detector = ms.train(data, search="none", scaling="none", **given)
    expected = ms.bag_scores(ms.fit(data.bags, data.labels, **given), data.bags).T
    np.testing.assert_allclose(detector.predict(data).scores, expected, atol=0.15)


def test_a_wrong_label_comes_first(data):
    labels = data.labels.copy()
    labels[8, 0] = False
    table = ms.train(data.replace(labels=labels), **QUICK).out_of_fold()
    assert table.iloc[0][["video", "event", "label"]].tolist() == ["8", "a", 0]
    assert len(table) == 3 * VIDEOS
    assert table["disagreement"].is_monotonic_decreasing


def test_settings_come_from_an_earlier_model(data):
    earlier = ms.train(data, search="none", C=[0.7, 7], lam=0.25)
    assert ms.train(generated(1), settings_from=earlier).settings == earlier.settings
    with pytest.raises(ValueError, match="no settings for 'x'"):
        ms.train(data.replace(events=["x", "b", "c"]), settings_from=earlier)


@pytest.mark.parametrize("positives", [10, 2])
def test_copes_with_few_positives(data, positives):
    few = data.with_events(["a"]).replace(use=(CLASS_OF > 0) | (np.arange(VIDEOS) < 4 * positives))
    detector = ms.train(few, kernel="linear", scaling="norm", C=[1, 10])
    assert detector.out_of_fold()["label"].sum() == positives
    assert ms.evaluate(detector, generated(1))["auc"] > 0.95


def test_one_positive_trains_with_a_warning(data):
    one = data.with_events(["a"]).replace(use=(CLASS_OF > 0) | (np.arange(VIDEOS) == 0))
    with pytest.warns(UserWarning, match="too few videos"):
        detector = ms.train(one, **QUICK)
    assert ms.evaluate(detector, generated(1))["auc"] > 0.9


def test_an_interrupted_run_resumes_at_the_unfinished_events(data, detector, tmp_path, monkeypatch):
    searched, real, allowed = [], search.held_out_scores, 1

    def counting(bags, signs, *rest):
        if len(searched) == allowed:
            raise KeyboardInterrupt
        searched.append(len(signs))
        return real(bags, signs, *rest)

    monkeypatch.setattr(search, "held_out_scores", counting)
    with pytest.raises(KeyboardInterrupt):
        ms.train(data, resume_folder=tmp_path, **QUICK)
    allowed = None
    resumed = ms.train(data, resume_folder=tmp_path, **QUICK)
    assert sum(searched) == 3
    np.testing.assert_array_equal(weights(resumed), weights(detector))

    ms.train(generated(1), resume_folder=tmp_path, **QUICK)  # other features: nothing is reused
    assert sum(searched) == 6


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
def test_half_precision_trains_like_its_float32_values(dtype):
    half = generated(dtype=dtype)
    wide = ms.Bags.from_packed(np.asarray(half.bags.features, np.float32), half.bags.lengths)
    assert half.bags.features.dtype == dtype
    found, expected = (
        ms.train(d, search="none", rounds=1).predict(d).scores
        for d in (half, half.replace(bags=wide))
    )
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_memory_mapped_features_are_trained_on_in_place(data, detector, tmp_path):
    np.save(tmp_path / "features.npy", data.bags.features)
    mapped = np.load(tmp_path / "features.npy", mmap_mode="r")
    bags = ms.Bags.from_packed(mapped, data.bags.lengths)
    if next(iter(bags.features.devices())).platform == "cpu":
        assert bags.features.unsafe_buffer_pointer() == mapped.ctypes.data
    np.testing.assert_array_equal(
        weights(ms.train(data.replace(bags=bags), **QUICK)), weights(detector)
    )


def test_cross_validation_reports_each_event_and_its_spread(data):
    report = ms.cross_validate(data, folds=3, **QUICK)
    assert (report["folds"], list(report["events"])) == (3, ["a", "b", "c"])
    assert min(report[name] for name in ("accuracy", "auc", "map", "instance_auc")) > 0.9
    assert 0 <= report["events"]["a"]["ap_std"] < 0.2


def test_groups_keep_copies_of_a_video_out_of_its_training_set():
    """Labels are random, so only a leak between a video's five copies can predict them."""
    rng = np.random.default_rng(0)
    group = np.arange(200) // 5
    x = rng.normal(size=(40, 1, 60))[group]
    data = ms.Dataset(ms.Bags.from_list(x), group % 2)
    options = {"folds": 4, "search": "none", "C": 10, "rounds": 1}
    assert ms.cross_validate(data, **options)["auc"] > 0.95
    assert ms.cross_validate(data.replace(groups=group), **options)["auc"] < 0.7


@pytest.mark.slow
def test_the_default_search_finds_a_class_that_no_hyperplane_separates():
    def rings(seed):
        x = np.random.default_rng(seed).normal(size=(VIDEOS, SHOTS, 2))
        x /= np.linalg.norm(x, axis=2, keepdims=True)
        x[::2, 0] *= 0.1
        return ms.Dataset(ms.Bags.from_list(x), np.arange(VIDEOS) % 2 == 0)

    detector = ms.train(rings(0))
    assert detector.settings["positive"].kernel == "rbf"
    assert ms.evaluate(detector, rings(1))["accuracy"] > 0.95


@pytest.mark.slow
def test_shuffled_labels_give_chance(shared_data):
    musk = ms.load(shared_data / "mil_classic/csv/musk1.csv")
    shuffled = musk.replace(labels=np.random.default_rng(0).permutation(musk.labels))
    assert ms.cross_validate(musk, folds=4)["accuracy"] > 0.75
    assert ms.cross_validate(shuffled, folds=4)["accuracy"] < 0.62
