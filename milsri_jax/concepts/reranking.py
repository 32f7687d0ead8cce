"""Reranks without labels: a list's ends become pseudo-labels for an SVM in each modality."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from scipy.special import logit

from milsri_jax import extras
from milsri_jax.concepts.fusion import normalised
from milsri_jax.concepts.scores import (
    Destination,
    columns,
    concepts_of,
    require_same_shots,
    tabulate,
)
from milsri_jax.concepts.working_sets import Task, padded_size
from milsri_jax.core import checks
from milsri_jax.core.checks import one_of
from milsri_jax.core.rows import Rows, unscaled
from milsri_jax.core.scores import products
from milsri_jax.data.dataset import Dataset
from milsri_jax.methods import self_paced
from milsri_jax.methods.views import Recipe, views

METHODS = ("mmprf", "spar")

_NEGATIVES = 100
_SUREST = float(logit(1 - 1e-6))
_SPAR_ROUNDS = 3
_SPAR_GROWTH = 5, 50  # positives and negatives, each round


def rerank(
    lists: Sequence[Dataset],
    features: Sequence[Dataset] = (),
    text: Sequence[str] | None = None,
    *,
    method: str = "mmprf",
    positives: int = 10,
    seed: int = 0,
    out: Destination = None,
) -> Dataset:
    """Blends the first of `lists`, half and half, with SVMs trained on what the lists agree on.

    Args:
      lists: Log odds of the same shots. Their sum picks the pseudo-positives.
      features: The shots' visual features, one dataset for each modality.
      text: Each shot's metadata, which becomes a modality by TF-IDF.
      method: "mmprf" trains once (Jiang et al., ICMR 2014); "spar" goes on, self-paced (Jiang et
        al., ACM MM 2014).
      positives: How many shots are taken for positive at first.
      seed: For the pseudo-negatives.
      out: A folder for the result, in place of memory.
    """
    one_of("method", method, METHODS)
    require_same_shots([*lists, *features])
    concepts, shots = concepts_of(lists[0]), len(lists[0].bags.valid)
    if checks.one_count("positives", positives) > shots // 2:
        raise ValueError(f"{positives} pseudo-positives are more than half of the {shots} shots.")
    modalities: list[Any] = [_Visual.of(data) for data in features]
    if text is not None:
        modalities.append(_Text.of(text, shots))
    if not modalities:
        raise ValueError("Reranking needs features, or text.")

    def one(number: int, first: np.ndarray, agreed: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng([seed, number])
        signs = pseudo_labels(agreed, positives, rng)
        scores = _scores(modalities, signs, np.abs(signs))
        for done in range(1, _SPAR_ROUNDS + 1) if method == "spar" else ():
            counts = np.add((positives, _NEGATIVES), np.multiply(done, _SPAR_GROWTH))
            signs, weights = _repaced(scores, counts, rng)
            if not signs.max() > 0 > signs.min():
                break
            scores = _scores(modalities, signs, weights)
        new = np.mean([normalised(own, "zscore") for own in scores], 0)
        return (first + first.mean() + first.std() * new) / 2  # on the first list's scale

    def block(part: slice) -> np.ndarray:
        first = columns(lists[0], concepts[part])
        agreed = np.zeros_like(first)
        for scores in lists:
            own = [c for c, concept in enumerate(concepts[part]) if concept in concepts_of(scores)]
            agreed[own] += columns(scores, [concepts[part][c] for c in own]).clip(-_SUREST, _SUREST)
        agreed += 1e-6 * first  # orders the shots that clipping ties
        return np.array(list(map(one, range(part.start, part.stop), first, agreed)), "f4").T

    job = method, positives, seed, text and list(text), [scores.feature_names for scores in lists]
    return tabulate(lists[0], concepts, block, out, job, [*lists, *features], 16)


def pseudo_labels(agreed: np.ndarray, positives: int, rng: np.random.Generator) -> np.ndarray:
    """+1 for the best shots, and -1 for a sample of the lower half."""
    order, signs = np.argsort(agreed, kind="stable"), np.zeros(len(agreed), np.int8)
    signs[rng.permutation(order[: len(order) // 2])[:_NEGATIVES]] = -1
    signs[order[-positives:]] = 1
    return signs


def cheaper_labels(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[M, R] -> each shot's label of smaller mean hinge loss over modalities, and that loss."""
    as_positive, as_negative = (np.maximum(1 - sign * scores, 0).mean(0) for sign in (1, -1))
    return np.where(as_positive < as_negative, 1, -1), np.minimum(as_positive, as_negative)


def _repaced(
    scores: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    labels, losses = cheaper_labels(scores)
    weights = np.zeros(len(labels))
    for sign, count in zip((1, -1), counts, strict=True):
        # Thousands of negatives can tie at no loss, so chance decides among them.
        own = rng.permutation(np.flatnonzero(labels == sign))
        admitted = own[np.argsort(losses[own], kind="stable")[:count]]
        weights[admitted] = np.asarray(_mixture(losses, labels == sign, count))[admitted]
    return labels * (weights > 0), weights


@jax.jit
def _mixture(losses: jax.Array, among: jax.Array, count: jax.Array) -> jax.Array:
    return self_paced.at_age("mixture", losses, self_paced.age_for(losses, count, among))


def _scores(modalities: list[Any], signs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[M, R], from a class-balanced SVM in each modality."""
    rows = np.flatnonzero(signs)
    positive, cost = signs[rows] > 0, weights[rows].astype(float)
    cost[positive] *= cost[~positive].sum() / cost[positive].sum()
    return np.array([modality.scores(signs, rows, cost) for modality in modalities])


@dataclasses.dataclass
class _Visual:
    rows: Rows

    @classmethod
    def of(cls, data: Dataset) -> "_Visual":
        (view,) = views(
            data.bags, Recipe("linear", "norm", 1), np.ones((1, len(data.ids)), bool), 0
        )
        return cls(view.rows)

    def scores(self, signs: np.ndarray, rows: np.ndarray, cost: np.ndarray) -> np.ndarray:
        model = Task(self.rows, signs).solve(rows, cost).model
        w = model[None, :-1] * self.rows.scale
        return np.asarray(products(self.rows.x, w, self.rows.centre))[:, 0] + model[-1]


@dataclasses.dataclass
class _Text:
    matrix: Any  # sparse [R, words]

    @classmethod
    def of(cls, text: Sequence[str], shots: int) -> "_Text":
        if len(text) != shots:
            raise ValueError(f"There are {len(text)} texts for {shots} shots.")
        words = extras.require("sklearn.feature_extraction.text")
        return cls(words.TfidfVectorizer(dtype=np.float32).fit_transform(text))

    def scores(self, signs: np.ndarray, rows: np.ndarray, cost: np.ndarray) -> np.ndarray:
        """Only the words of the pseudo-labelled shots can get a weight."""
        words = np.unique(self.matrix[rows].indices)
        x = np.zeros((padded_size(len(rows)), padded_size(len(words))), np.float32)
        x[: len(rows), : len(words)] = self.matrix[rows][:, words].toarray()
        model = Task(unscaled(x), signs[rows]).solve(np.arange(len(rows)), cost).model  # type: ignore[arg-type]
        return self.matrix[:, words] @ model[: len(words)] + model[-1]
