"""The features as one kernel and scaling see them, learned from training videos alone."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

from milsri_jax.core.bags import Bags
from milsri_jax.core.rows import Rows, unscaled
from milsri_jax.methods import kernels
from milsri_jax.methods.scaling import moments, multipliers

_take = jax.jit(Rows.take)


class Recipe(NamedTuple):
    """The settings that decide the features."""

    kernel: str
    scaling: str
    sharpness: float


class View(NamedTuple):
    feature_map: kernels.FeatureMap | None
    rows: Rows
    cost_factors: dict[int, float]  # the training sets that it serves, and what multiplies their C


def views(bags: Bags, recipe: Recipe, training: np.ndarray, seed: int) -> Iterator[View]:
    """Views for the training sets, [F, V] bool. Sets share a view when they can."""
    members = training[:, np.asarray(bags.bag_of_row)] & np.asarray(bags.valid)
    if recipe.kernel.startswith("rbf"):
        means, variances = moments(bags.features, members)
        for i, (mean, variance) in enumerate(zip(means, variances, strict=True)):
            # Scaled rows lie at a mean squared distance of 2.
            width = (recipe.sharpness / 2) ** 0.5 * multipliers(recipe.scaling, variance)
            rbf = _rbf_map(bags, recipe.kernel, members[i], mean, width, seed)
            view = next(_scaled(rbf, rbf(bags.features), "norm", members[i : i + 1]))
            yield view._replace(cost_factors={i: view.cost_factors[0]})
    elif recipe.kernel == "linear":
        yield from _scaled(None, bags.features, recipe.scaling, members)
    else:
        additive = kernels.additive(recipe.kernel)
        yield from _scaled(additive, additive(bags.features), recipe.scaling, members)


def _scaled(
    feature_map: kernels.FeatureMap | None, x: jax.Array, scaling: str, members: np.ndarray
) -> Iterator[View]:
    means, variances = moments(x, members)
    scales = [multipliers(scaling, variance) for variance in variances]
    if scaling == "columns":
        for i, (mean, scale) in enumerate(zip(means, scales, strict=True)):
            yield View(feature_map, Rows(x, mean, scale), {i: 1.0})
    else:  # the centre does not change the model, and scaling all columns alike is a change of C
        factors = {i: float(scale[0] / scales[0][0]) ** 2 for i, scale in enumerate(scales)}
        yield View(feature_map, Rows(x, means[0], scales[0]), factors)


def _rbf_map(
    bags: Bags, kernel: str, members: np.ndarray, mean: np.ndarray, width: np.ndarray, seed: int
) -> kernels.FeatureMap:
    rng = np.random.default_rng(seed)
    if kernel == "rbf_fourier":
        return kernels.fourier(rng, mean, width)
    rows = np.flatnonzero(members)
    # Every video has the same say in the landmarks, however long it is.
    chance = 1 / np.asarray(bags.lengths)[np.asarray(bags.bag_of_row)[rows]]
    size = min(kernels.LANDMARKS, len(members))
    picked = rng.choice(rows, min(size, len(rows)), replace=False, p=chance / chance.sum())
    landmarks = np.asarray(_take(unscaled(bags.features), np.resize(picked, size)))[: len(picked)]
    return kernels.nystrom(landmarks, mean, width, size)
