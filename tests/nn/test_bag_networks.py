import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import milsri_jax as ms
from milsri_jax.nn import bag_training, checkpoints
from milsri_jax.nn.bag_batches import batches
from milsri_jax.nn.bag_networks import AttentionMIL, LSTMClassifier, lstm_step

X = np.random.default_rng(0).normal(size=(1, 6, 5)).astype(np.float32)
MASK = np.arange(6)[None] < 4


def outputs(module):
    params = jax.jit(module.init)(jax.random.key(0), X, MASK)
    logits, shots = jax.jit(module.apply)(params, X, MASK)
    return jax.device_get((params["params"], logits[0], shots[0, :4]))


def dense(layer, x):
    return x @ layer["kernel"] + layer.get("bias", 0)


def test_one_lstm_step_worked_by_hand():
    c, h = lstm_step(np.ones(1), np.float32([0, -1, 0, 0]))  # -1 cancels the forget bias
    assert_allclose([c[0], h[0]], [0.5, 0.231059], atol=1e-6)


def test_the_lstm_averages_its_real_steps():
    params, logits, shots = outputs(LSTMClassifier(3, 2))
    c, h, states = np.zeros(3), np.zeros(3), []
    for x in X[0, :4]:
        i, f, u, o = np.split(dense(params["input"], x) + h @ params["recurrent"], 4)
        c = expit(f + 1) * c + expit(i) * np.tanh(u)
        states.append(h := expit(o) * np.tanh(c))
    assert_allclose(logits, dense(params["classify"], np.mean(states, 0)), atol=1e-3)
    assert_allclose(expit(shots.mean(0)), softmax(logits)[:2], atol=1e-5)


def test_attention_pools_its_real_shots():
    params, logits, shots = outputs(AttentionMIL(3, 2))
    h = np.maximum(dense(params["embed"], X[0, :4]), 0)
    content, gate = np.split(dense(params["gate"], h), 2, 1)
    attention = softmax(dense(params["attend"], np.tanh(content) * expit(gate)), 0)
    assert_allclose(logits, np.diag(dense(params["classify"], attention.T @ h)), atol=1e-3)
    assert_allclose(softmax(shots, 0), attention, atol=1e-3)
    assert_allclose(shots.max(0), logits, atol=1e-6)


def test_a_video_without_an_event_is_background():
    logits = np.log(np.tile([0.2, 0.3, 0.5], (5, 1)))
    signs = np.array([[1, 0], [-1, -1], [1, 1], [-1, 0], [0, 0]])
    expected = -np.log([0.2, 0.5, (0.2 * 0.3) ** 0.5, 0.5 / 0.7, 1])
    assert_allclose(LSTMClassifier.loss(logits, signs, None), expected, atol=1e-6)


def test_batches_hold_every_real_shot_once_and_in_order():
    mask = np.random.default_rng(0).random((40, 30)) < np.linspace(0.2, 1, 40)[:, None]
    bags = ms.Bags.from_padded(np.zeros((40, 30, 1)), mask)
    seen = {
        video: rows[real].tolist()
        for batch in batches(bags, np.arange(40), np.random.default_rng(1))
        for video, rows, real in zip(*batch, strict=True)
        if real.any()
    }
    assert seen == {v: (30 * v + np.flatnonzero(mask[v])).tolist() for v in range(40)}


def test_a_killed_run_resumes_to_the_same_network(tmp_path, monkeypatch):
    data = ms.med_like(events=1, positives=8, negatives=16, dim=8, mean_shots=2)
    options = {"method": "attention", "search": "none", "rounds": [2, 4], "folds": 2, "hidden": 4}
    steps, step, limit = [], bag_training._step, None

    def counted(*args):
        if len(steps) == limit:
            raise KeyboardInterrupt
        steps.append(1)
        return step(*args)

    monkeypatch.setattr(bag_training, "_step", counted)
    monkeypatch.setattr(checkpoints, "_SAVE_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "_WORK_PER_SAVE", 0)
    whole, needed = ms.train(data, **options), len(steps)
    limit = needed + 3
    with pytest.raises(KeyboardInterrupt):
        ms.train(data, resume_folder=tmp_path, **options)
    limit = None
    resumed = ms.train(data, resume_folder=tmp_path, **options)
    assert len(steps) <= 2 * needed + 1
    assert_array_equal(resumed.predict(data).shot_scores, whole.predict(data).shot_scores)
    assert resumed.out_of_fold().equals(whole.out_of_fold())
