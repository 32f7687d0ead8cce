"""Trains the keyframe network, with or without duplicated positives."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from milsri_jax.nn.checkpoints import Checkpoints
from milsri_jax.nn.keyframe_network import KeyframeNetwork

_BATCH = 16
_MOST_REPEATS = 100
_WARM_UP = 0.1  # of the steps
_PRETRAINED_RATE = 0.01  # of the head's; faster, a backbone forgets what it knew
_MAX_GRADIENT_NORM = 1.0


class Examples(NamedTuple):
    """A row for each keyframe and positive concept. The last class is NULL."""

    shots: np.ndarray
    keyframes: np.ndarray
    classes: np.ndarray

    def duplicated(self) -> "Examples":
        times = repeats(np.bincount(self.classes))[self.classes]
        return Examples(*(column.repeat(times) for column in self))


def repeats(counts: np.ndarray) -> np.ndarray:
    """How often each class's examples are shown in an epoch, to level the classes.

    Example:
        >>> repeats(np.array([1000, 100, 4])).tolist()
        [1, 10, 100]
    """
    return np.rint(counts.max() / np.maximum(counts, 1)).clip(1, _MOST_REPEATS).astype(int)


def steps_of(examples: Examples, epochs: int) -> int:
    return epochs * -(-len(examples.shots) // _BATCH)


def train_keyframes(
    module: KeyframeNetwork,
    body: Any,  # pretrained parameters, or None
    pixels: np.ndarray,  # [R, K, H, W, 3]
    examples: Examples,
    epochs: int,
    learning_rate: float,
    seed: int,
    folder: Path | None,
    tick: Callable[[int], object],
) -> Any:
    """The parameters. With a `folder`, the same call resumes at its last checkpoint."""
    key = jax.random.key(seed % 2**32)
    state = _initial(module, pixels.shape[2:], body, key)
    checkpoints, steps, done = Checkpoints(folder), steps_of(examples, epochs), 0
    if saved := checkpoints.restore(lambda _: state):
        done, state = saved[0]["step"], saved[1]
    tick(done)
    schedule = optax.warmup_cosine_decay_schedule(0, learning_rate, int(_WARM_UP * steps), steps)
    rates = np.asarray(schedule(np.arange(steps)))

    @functools.lru_cache(1)
    def order(epoch: int) -> np.ndarray:
        shuffled = np.random.default_rng([seed, epoch]).permutation(len(examples.shots))
        return np.resize(shuffled, (steps // epochs, _BATCH))

    for step in range(done, steps):
        epoch, place = divmod(step, steps // epochs)
        shots, keyframes, classes = (column[order(epoch)[place]] for column in examples)
        state = _step(module, state, pixels[shots, keyframes], classes, rates[step], key, step)
        checkpoints.save_if_due({"step": step + 1}, state, last=step + 1 == steps)
        tick(1)
    params = jax.device_get(state[0])
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(params)):
        raise ValueError("The network diverged. Lower the learning rate.")
    return params


def _optimiser(module: KeyframeNetwork, rate: Any) -> optax.GradientTransformation:
    slowdown = 1.0 if module.backbone == "scratch" else _PRETRAINED_RATE
    return optax.chain(
        optax.clip_by_global_norm(_MAX_GRADIENT_NORM),
        optax.adam(rate),
        optax.masked(optax.scale(slowdown), {"body": True, "head": False}),
    )


@jax.jit(static_argnums=(0, 1))
def _initial(module: KeyframeNetwork, shape: tuple[int, ...], body: Any, key: jax.Array) -> Any:
    params = module.init(key, jnp.zeros((1, *shape), jnp.float32))["params"]
    params = {"body": body or params["body"], "head": params["head"]}
    return params, _optimiser(module, 0.0).init(params)


@jax.jit(static_argnums=0, donate_argnums=1)
def _step(
    module: KeyframeNetwork,
    state: Any,
    frames: jax.Array,
    classes: jax.Array,
    rate: jax.Array,
    key: jax.Array,
    step: int,
) -> Any:
    key = jax.random.fold_in(key, step)
    mirrored = jax.random.bernoulli(key, shape=(len(frames), 1, 1, 1))
    frames = jnp.where(mirrored, frames[:, :, ::-1], frames).astype(jnp.float32)

    def loss(params: Any) -> jax.Array:
        logits: Any = module.apply({"params": params}, frames)
        return optax.softmax_cross_entropy_with_integer_labels(logits, classes).mean()

    params, moments = state
    updates, moments = _optimiser(module, rate).update(jax.grad(loss)(params), moments)
    return optax.apply_updates(params, updates), moments
