"""Learns an encoder on which `fit` finds any digit from five bags that hold it and five that don't.

Each episode solves MIL-SRI on its support bags. The loss on its query bags reaches the encoder
through that solution.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from absl import app, flags, logging

import milsri_jax as ms
from examples.digit_bags import Digits, Encoder
from milsri_jax.metrics.ranking import roc_auc

_STEPS = flags.DEFINE_integer("steps", 300, "Steps of Adam.")

_EPISODES = 8
_SUPPORT = 10
_QUERIES = 20


def episodes(digits, rng):
    drawn = [digits.bags(rng, _SUPPORT + _QUERIES, rng.integers(10)) for _ in range(_EPISODES)]
    return tuple(map(np.stack, zip(*drawn, strict=True)))


def query_scores(params, pixels, mask, labels):
    x = Encoder().apply(params, pixels)
    x /= jnp.linalg.norm(x, axis=-1, keepdims=True)
    support = ms.Bags.from_padded(x[:_SUPPORT], mask[:_SUPPORT])
    fit = ms.fit(support, labels[:_SUPPORT], p_neg=1.0, max_rounds=2)
    return ms.bag_scores(fit, ms.Bags.from_padded(x[_SUPPORT:], mask[_SUPPORT:]))


def loss(params, pixels, mask, labels):
    scores = jax.vmap(query_scores, (None, 0, 0, 0))(params, pixels, mask, labels)
    centred = scores - scores.mean(1, keepdims=True)
    return optax.sigmoid_binary_cross_entropy(5 * centred, labels[:, _SUPPORT:]).mean(), scores


def main(_):
    logging.set_verbosity(logging.ERROR)
    digits, unseen, rng = Digits(), Digits(test=True), np.random.default_rng(0)
    tests = [episodes(unseen, rng) for _ in range(20)]
    params, optimiser = Encoder().init(jax.random.key(0), np.zeros(64)), optax.adam(3e-3)

    @jax.jit
    def step(params, moments, batch):
        gradient, scores = jax.grad(loss, has_aux=True)(params, *batch)
        updates, moments = optimiser.update(gradient, moments)
        return optax.apply_updates(params, updates), moments, scores

    def report(name):
        truth = tests[0][2][0, _SUPPORT:] > 0
        aucs = [roc_auc(truth, np.asarray(step(params, moments, batch)[2])) for batch in tests]
        print(f"{name}: test AUC {np.mean(aucs):.3f}")

    moments = optimiser.init(params)
    report("before")
    for _step in range(_STEPS.value):
        params, moments, _scores = step(params, moments, episodes(digits, rng))
    report("after")


if __name__ == "__main__":
    app.run(main)
