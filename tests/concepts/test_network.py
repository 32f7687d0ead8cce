import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

import milsri_jax as ms
from milsri_jax.concepts import Judgements, network, train_network
from milsri_jax.nn import checkpoints, keyframe_training, pretrained
from milsri_jax.nn.dinov2 import DINOv2
from milsri_jax.nn.keyframe_network import shot_log_odds
from milsri_jax.nn.vgg import VGG16

SHOWN = np.repeat([0, 1, 2], [20, 6, 22])  # red, the rarer green, and blue, which is no concept


def coloured():
    pixels = np.random.default_rng(0).uniform(0, 150, (len(SHOWN), 14 * 14, 3))
    pixels += 100 * np.eye(3)[SHOWN, None]
    bags = ms.Bags.from_packed(pixels.reshape(len(SHOWN), -1), [1] * len(SHOWN))
    data = ms.Dataset(bags, extraction={"feature": "keyframes", "size": [14, 14], "keyframes": 1})
    return data, Judgements.from_rows(np.flatnonzero(SHOWN < 2), SHOWN[SHOWN < 2], 1)


@pytest.mark.parametrize(("unjudged_negative", "null"), [(False, [1]), (True, [1, 3])])
def test_each_positive_is_an_example_and_the_rest_is_null(unjudged_negative, null):
    table = Judgements.from_rows(list("00122"), list("abaab"), [1, 1, 0, -1, -1])
    data = ms.Dataset(ms.Bags.from_packed(np.ones((4, 1)), [1] * 4))
    examples = zip(*network.shot_classes(table.on(data), unjudged_negative), strict=True)
    assert sorted(examples) == [(0, 0), (0, 1), *((shot, 2) for shot in null)]


def test_duplication_levels_the_classes_and_skips_empty_ones():
    classes = np.repeat([0, 2, 3], [1000, 100, 4])
    examples = keyframe_training.Examples(np.arange(1104), classes * 0, classes).duplicated()
    assert np.bincount(examples.classes).tolist() == [1000, 0, 1000, 400]


def test_networks_are_averaged_before_the_best_keyframe_is_taken():
    concept = np.array([[[0.9, 0.3]], [[0.1, 0.5]]])
    assert expit(shot_log_odds(np.stack([concept, 1 - concept], -1))) == pytest.approx(0.5)


@pytest.mark.slow
@pytest.mark.parametrize("backbone", ["scratch", "dinov2", "vgg16"])
def test_it_learns_and_reloads(backbone, monkeypatch, tmp_path):
    """Small, random networks of the same classes stand in for the published ones."""
    small = {"dinov2": DINOv2(24, 2, 2), "vgg16": VGG16(((4,),) * 5, 32)}.get(backbone)
    if small:
        variables = small.init(jax.random.key(0), jnp.zeros((1, 224, 224, 3)))
        monkeypatch.setitem(pretrained.NETWORKS, backbone, small)
        monkeypatch.setattr(
            pretrained, "load_pretrained", lambda *_: pretrained.Pretrained(small, variables, "")
        )
    data, judgements = coloured()
    options = {"backbone": backbone, "unjudged_negative": True, "learning_rate": 0.01}
    indexer = train_network(data, judgements, **options)
    indexer.save(tmp_path)
    scores = ms.concepts.Indexer.load(tmp_path).predict(data)
    np.testing.assert_array_equal(scores.bags.features, indexer.predict(data).bags.features)
    assert ms.concepts.mean_ap(scores, judgements, unjudged_negative=True) > 0.9
    if small:
        name = {"dinov2": "class_token", "vgg16": "fc6_kernel"}[backbone]
        moved = np.abs(indexer.feature_map.arrays[f"plain.body.{name}"] - variables["params"][name])
        assert 0 < moved.max() < 0.005


@pytest.mark.slow
def test_a_stopped_run_resumes_to_the_same_network(monkeypatch, tmp_path):
    (data, judgements), steps, step = coloured(), [], keyframe_training._step
    options = {"epochs": 2, "unjudged_negative": True, "holdout": 0, "seed": 2**31}
    whole = train_network(data, judgements, **options)

    def counted(*arguments):
        steps.append(arguments[-1])
        if len(steps) == 9:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(keyframe_training, "_step", counted)
    monkeypatch.setattr(checkpoints, "_SAVE_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "_WORK_PER_SAVE", 0)
    with pytest.raises(KeyboardInterrupt):
        train_network(data, judgements, resume_folder=tmp_path, **options)
    resumed = train_network(data, judgements, resume_folder=tmp_path, **options)
    assert steps == [*range(6), 0, 1, 2, *range(2, 10)]  # 48 and 66 examples
    for name, array in whole.feature_map.arrays.items():
        np.testing.assert_array_equal(resumed.feature_map.arrays[name], array)


def test_the_network_sees_only_a_splits_training_part(monkeypatch):
    (data, judgements), seen = coloured(), []

    def stop(_module, _body, _pixels, examples, *_):
        seen.extend(examples.shots)
        raise KeyboardInterrupt

    monkeypatch.setattr(keyframe_training, "train_keyframes", stop)
    data = data.replace(split=np.resize(["train", "test"], len(SHOWN)))
    with pytest.raises(KeyboardInterrupt):
        train_network(data, judgements, unjudged_negative=True, holdout=0)
    assert sorted(seen) == list(range(0, len(SHOWN), 2))


def test_a_damaged_checkpoint_is_replaced(monkeypatch, tmp_path):
    monkeypatch.setattr(checkpoints, "_SAVE_SECONDS", 0)
    (tmp_path / "checkpoint.json").write_text("{")
    kept = checkpoints.Checkpoints(tmp_path)
    assert kept.restore(lambda _: [0]) is None
    kept.save_if_due({"step": 1}, [np.ones(2)], last=True)
    assert kept.restore(lambda _: [0])[0]["step"] == 1
