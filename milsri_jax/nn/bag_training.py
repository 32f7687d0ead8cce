"""The one training loop of the neural baselines, and the trained network."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict, unflatten_dict

from milsri_jax.core.bags import Bags
from milsri_jax.core.rows import Rows
from milsri_jax.methods.settings import Settings
from milsri_jax.nn.bag_batches import Batch, batches
from milsri_jax.nn.bag_networks import NETWORKS
from milsri_jax.nn.checkpoints import Checkpoints

_MAX_GRADIENT_NORM = 5.0


@dataclasses.dataclass(frozen=True)
class Network:
    """A trained network, as a feature map whose features are each event's shot scores."""

    kernel: str  # the method
    arrays: dict[str, Any]  # its input's `centre` and `scale`, its `shape`, and each layer's

    def of_bags(self, bags: Bags, videos: np.ndarray | None = None) -> np.ndarray:  # [R, E]
        """The scores of the shots of `videos`, or of all; other rows are 0."""
        layers = unflatten_dict(self.arrays, ".")
        module = NETWORKS[self.kernel](*layers["shape"].tolist())
        params, centre, scale = jax.device_put([layers[k] for k in ("params", "centre", "scale")])
        scores = np.zeros((len(bags.valid), module.events), centre.dtype)
        for batch in batches(bags, np.arange(len(bags)) if videos is None else videos):
            found = _shot_scores(module, params, Rows(bags.features, centre, scale), batch)
            scores[batch.rows[batch.mask]] = np.asarray(found)[batch.mask]
        return scores


def train_network(
    bags: Bags,
    rows: Rows,  # the scaled shots
    signs: np.ndarray,  # [E, V]
    settings: Settings,
    epochs: Sequence[int],
    seed: int,
    folder: Path | None = None,
) -> dict[int, Network]:
    """The network after each of `epochs`. With a `folder`, the same call resumes where it was."""
    module = NETWORKS[settings.method](settings.hidden, len(signs))
    if settings.scaling != "none":  # the initial weights expect a variance of 1 in each feature
        rows = rows._replace(scale=rows.scale * bags.dim**0.5)
    balance = np.sqrt(np.maximum((signs < 0).sum(1), 1) / np.maximum((signs > 0).sum(1), 1))
    kept: dict[int, Any] = {}
    state, done = _initial(module, bags.dim, jax.random.key(seed % 2**32)), 0
    checkpoints = Checkpoints(folder)
    if saved := checkpoints.restore(lambda note: (state, dict.fromkeys(note["kept"], state[0]))):
        done, (state, kept) = saved[0]["epoch"], saved[1]

    on_device = jax.device_put(rows)
    for epoch in range(done + 1, max(epochs) + 1):
        rng = np.random.default_rng([seed, epoch])
        for batch in batches(bags, np.flatnonzero(signs.any(0)), rng):
            own = signs.T[batch.videos] * batch.mask[:, :1]
            noise = rng.integers(2**31)
            state = _step(
                module, state, on_device, batch, own, balance, settings.learning_rate, noise
            )
        if epoch in epochs:
            kept[epoch] = jax.tree.map(np.array, state[0])
        note = {"epoch": epoch, "kept": list(kept)}
        checkpoints.save_if_due(note, (state, kept), last=epoch == max(epochs))

    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(kept)):
        raise ValueError("The network diverged. Lower the learning rate, or scale the features.")
    fixed = {
        "centre": rows.centre,
        "scale": rows.scale,
        "shape": np.array([module.hidden, len(signs)]),
    }
    return {
        epoch: Network(settings.method, fixed | flatten_dict({"params": params}, sep="."))
        for epoch, params in kept.items()
    }


def _optimiser(learning_rate: Any) -> optax.GradientTransformation:
    return optax.chain(optax.clip_by_global_norm(_MAX_GRADIENT_NORM), optax.adam(learning_rate))


@jax.jit(static_argnums=(0, 1))
def _initial(module: Any, dim: int, key: jax.Array) -> tuple[Any, Any]:
    example = jnp.zeros((1, 1, dim), jnp.float32), jnp.ones((1, 1), bool)
    params = module.init(key, *example)["params"]
    return params, _optimiser(0.0).init(params)


@jax.jit(static_argnums=0, donate_argnums=1)
def _step(
    module: Any,
    state: tuple[Any, Any],
    rows: Rows,
    batch: Batch,
    signs: jax.Array,
    balance: jax.Array,
    learning_rate: jax.Array,
    noise: jax.Array,
) -> tuple[Any, Any]:
    def loss(params: Any) -> jax.Array:
        logits, _ = module.apply(
            {"params": params}, batch.features(rows), batch.mask, True, rngs=jax.random.key(noise)
        )
        return jnp.mean(module.loss(logits, signs, balance))

    params, moments = state
    updates, moments = _optimiser(learning_rate).update(jax.grad(loss)(params), moments)
    return optax.apply_updates(params, updates), moments


@jax.jit(static_argnums=0)
def _shot_scores(module: Any, params: Any, rows: Rows, batch: Batch) -> jax.Array:
    return module.apply({"params": params}, batch.features(rows), batch.mask)[1]
