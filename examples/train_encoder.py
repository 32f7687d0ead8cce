"""Trains an encoder through the MIL-SRI loss to find bags that hold an 8. A rerun resumes."""

from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import optax
import orbax.checkpoint as ocp
from absl import app, flags, logging
from sklearn.metrics import roc_auc_score

import milsri_jax as ms
from examples.digit_bags import Digits, Encoder

_STEPS = flags.DEFINE_integer("steps", 2000, "Steps of Adam.")
_OUT = flags.DEFINE_string("out", "out/encoder", "A folder for the checkpoints.")

_DIGIT = 8
_WARM_UP = 200  # steps on every shot, like the first round of `fit`
_SELECTION = {"p_pos": 0.1, "p_neg": 1.0}


class Detector(nn.Module):
    encode: bool

    @nn.compact
    def __call__(self, pixels, mask):
        return ms.MILHead(name="head")(Encoder()(pixels) if self.encode else pixels, mask)


def train(model, params, digits, folder):
    optimiser = optax.adamw(1e-3)

    @jax.jit
    def step(state, pixels, mask, labels, p_pos):
        def loss(params):
            _, shot_scores = model.apply({"params": params}, pixels, mask)
            return ms.milsri_loss(shot_scores, mask, labels, **_SELECTION | {"p_pos": p_pos}).mean()

        params, moments = state
        updates, moments = optimiser.update(jax.grad(loss)(params), moments, params)
        return optax.apply_updates(params, updates), moments

    state = params, optimiser.init(params)
    options = ocp.CheckpointManagerOptions(save_interval_steps=500, max_to_keep=1)
    with ocp.CheckpointManager(folder.resolve(), options=options) as checkpoints:
        if done := checkpoints.latest_step() or 0:
            state = checkpoints.restore(done, args=ocp.args.StandardRestore(state))
            print(f"Resumed {folder.name} at step {done}")
        for number in range(done + 1, _STEPS.value + 1):
            batch = digits.bags(np.random.default_rng(number), 32, _DIGIT)
            fresh = model.encode and number <= _WARM_UP
            state = step(state, *batch, 1.0 if fresh else _SELECTION["p_pos"])
            checkpoints.save(number, args=ocp.args.StandardSave(state))
    return state[0]


def main(_):
    logging.set_verbosity(logging.ERROR)
    digits, rng = Digits(), np.random.default_rng(0)
    pixels, mask, labels = digits.bags(rng, 1000, _DIGIT)
    *test, truth = Digits(test=True).bags(rng, 2000, _DIGIT)

    def report(name, model, params):
        scores, _ = model.apply({"params": params}, *test)
        print(f"{name}: test AUC {roc_auc_score(truth, scores):.3f}")

    frozen, deep = Detector(encode=False), Detector(encode=True)
    fit = ms.fit(ms.Bags.from_padded(pixels, mask), labels, **_SELECTION)
    fitted = {"head": ms.MILHead.params_from(fit)}
    report("fit on pixels", frozen, fitted)
    report("head on pixels", frozen, train(frozen, fitted, digits, Path(_OUT.value, "head")))
    params = deep.init(jax.random.key(0), pixels[:1], mask[:1])["params"]
    report("head on encoder", deep, train(deep, params, digits, Path(_OUT.value, "encoder")))


if __name__ == "__main__":
    app.run(main)
