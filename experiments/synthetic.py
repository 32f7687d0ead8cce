"""The paper's Figure 4: points in a plane, where one in each bag of 11 is on the wrong side."""

from typing import Any

import numpy as np
import pandas as pd
from absl import app, flags, logging
from matplotlib.figure import Figure

import milsri_jax as ms
from experiments.records import SEED, record
from milsri_jax.methods.catalogue import METHODS

_BAGS = flags.DEFINE_integer("bags", 2000, "Training bags; the test has half as many.")
_DRAWS = flags.DEFINE_integer("draws", 10, "Data sets to average over.")

_POINTS = 11
_LAMS = 10.0 ** np.arange(-4, 2)
_WIDE, _NARROW = 2**0.5, 0.1  # the paper's N(0, 2) and N(0, 0.01), read as variances
_DRAWN = {"milsri": 0.01, "topk": 10, "sil": 0, "sparse_mil": 0}


def draw(rng: np.random.Generator, bags: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Training bags [V, 11, 2], their labels, and test points. A point is positive if x1 > 0."""
    labels = np.arange(bags) % 2
    x = rng.standard_normal((bags, _POINTS, 2))
    sides = (2 * labels - 1)[:, None] * np.r_[[_WIDE] * (_POINTS - 1), -_NARROW]
    x[..., 0] = sides * np.abs(x[..., 0])
    return x, labels, rng.standard_normal((bags // 2 * _POINTS, 2)) * [_NARROW, 1]


def fit_all(x: np.ndarray, labels: np.ndarray) -> dict[tuple[str, float], ms.Fit]:
    """By method, and its lam or k."""
    bags = ms.Bags.from_list(list(x))
    return (
        {("milsri", lam): ms.fit(bags, labels, lam=lam, gamma=0) for lam in _LAMS}
        | {("topk", k): ms.fit_rule("topk", bags, labels, k=k) for k in range(1, _POINTS)}
        | {(name, 0): ms.fit_rule(name, bags, labels) for name in ("sil", "sparse_mil")}
    )


def accuracy(fit: ms.Fit, test: np.ndarray) -> float:
    return np.mean((test @ np.asarray(fit.w) + float(fit.b) > 0) == (test[:, 0] > 0))


def figure(table: pd.DataFrame, x: np.ndarray, labels: np.ndarray, fits: Any) -> Figure:
    whole = Figure((12, 3.8), layout="constrained")
    plane, by_lam, by_k = whole.subplots(1, 3)
    plane.scatter(*x.reshape(-1, 2).T, 2, np.repeat(labels, _POINTS), cmap="coolwarm", alpha=0.3)
    heights = np.array([-3, 3])
    for (method, value), colour in zip(_DRAWN.items(), ("k", "C2", "C1", "C4"), strict=True):
        (w1, w2), b = fits[method, value].w, fits[method, value].b
        plane.plot(-(w2 * heights + b) / w1, heights, colour, label=METHODS[method].title)
    plane.set(xlim=(-0.4, 0.4), ylim=heights, xlabel="x₁", ylabel="x₂", title="The last draw")
    plane.legend()
    for ax, method, name in ((by_lam, "milsri", "λ"), (by_k, "topk", "k")):
        own = table.loc[method]
        ax.plot(own.index, own["mean"], "o-", label=METHODS[method].title)
        ax.fill_between(own.index, own["min"], own["max"], alpha=0.15)
        for other, style in (("sil", "--"), ("sparse_mil", ":")):
            ax.axhline(table.loc[(other, 0), "mean"], c="k", ls=style, label=METHODS[other].title)
        ax.set(xlabel=name, ylabel="Test accuracy: mean and range", ylim=(0.5, 1))
        ax.legend()
    by_lam.set_xscale("log")
    return whole


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    rng, runs = np.random.default_rng(SEED.value), []
    for _draw in range(_DRAWS.value):
        x, labels, test = draw(rng, _BAGS.value)
        fits = fit_all(x, labels)
        runs.append({key: accuracy(fit, test) for key, fit in fits.items()})
    table = pd.DataFrame(map(pd.Series, runs)).agg(["mean", "min", "max"]).T
    rows = [
        {"method": METHODS[method].title, "lam or k": value or None} | dict(row.round(4))
        for (method, value), row in table.iterrows()
    ]
    record("synthetic", rows, figure(table, x, labels, fits))


if __name__ == "__main__":
    app.run(main)
