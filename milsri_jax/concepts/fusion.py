"""Averages several systems' concept scores, equally or with weights learned on validation shots."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import expit

from milsri_jax.concepts.scores import (
    Destination,
    blocks,
    columns,
    concepts_of,
    require_same_shots,
    tabulate,
)
from milsri_jax.core import checks
from milsri_jax.core.checks import one_of
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.judgements import Judgements, shots_in, signs_of
from milsri_jax.metrics.ranking import ap_of_split

NORMALISATIONS = ("none", "zscore", "minmax", "rank", "sigmoid")

_STEPS = 10
_MAX_EXHAUSTIVE = 4


def normalised(scores: np.ndarray, how: str) -> np.ndarray:
    """One list [R]. A constant list stays constant."""
    one_of("normalise", how, NORMALISATIONS)
    if how == "zscore":
        return (scores - scores.mean(dtype=float)) / (scores.std(dtype=float) or 1)
    if how == "minmax":
        return (scores - scores.min()) / (np.ptp(scores) or 1)
    if how == "rank":
        _, place, ties = np.unique(scores, return_inverse=True, return_counts=True)
        return (np.cumsum(ties) - ties / 2)[place] / len(scores)
    return expit(scores) if how == "sigmoid" else scores


def fuse(
    systems: Sequence[Dataset],
    weights: Mapping[str, Sequence[float]] | None = None,
    *,
    normalise: str = "none",
    only: Sequence[str] | None = None,
    out: Destination = None,
) -> Dataset:
    """For each concept of the first system, the weighted mean over the systems that have it.

    Args:
      systems: Scores of the same shots.
      weights: By concept, a weight for each system, as from `learn_weights`. Equal by default.
      normalise: Each list first: "none", "zscore", "minmax", "rank" or "sigmoid".
      only: Fuse these concepts; the others keep the first system's scores.
      out: A folder for the result, in place of memory.
    """
    require_same_shots(systems)
    one_of("normalise", normalise, NORMALISATIONS)
    concepts, weights = concepts_of(systems[0]), dict(weights or {})
    for concept in (*(only or ()), *weights):
        if concept not in concepts:
            raise ValueError(f"The first system has no concept {concept!r}.")
    for concept, own in weights.items():
        checks.shape(f"weights[{concept!r}]", own, (len(systems),))
        checks.non_negative(f"weights[{concept!r}]", own)

    def block(part: slice) -> np.ndarray:
        fused = []
        for concept, lists in _lists(systems, concepts[part]):
            if only is not None and concept not in only:
                fused.append(lists[0])
                continue
            shares = [weights[concept][m] if concept in weights else 1 for m in lists]
            if not sum(shares):
                raise ValueError(f"The systems that have {concept!r} all have a weight of 0.")
            fused.append(
                np.average(
                    [normalised(own, normalise) for own in lists.values()], 0, shares
                ).astype("f4")
            )
        return np.array(fused).T

    job = (
        {c: list(own) for c, own in weights.items()},
        normalise,
        only,
        [s.feature_names for s in systems],
    )
    return tabulate(systems[0], concepts, block, out, job, systems, len(systems))


def learn_weights(
    systems: Sequence[Dataset],
    judgements: Judgements,
    *,
    normalise: str = "none",
    unjudged_negative: bool = False,
) -> dict[str, list[float]]:
    """Each concept's weights of best AP, from the systems' scores on validation shots.

    Of scores with a split, only the validation part counts.
    """
    require_same_shots(systems)
    if not (allowed := shots_in(systems[0], "validation")).any():
        raise ValueError(
            "These scores' split has no validation part to learn weights on. Give some videos the "
            "split `val`, or predict on validation videos alone."
        )
    table, learned = judgements.on(systems[0]), {}
    concepts = [concept for concept in concepts_of(systems[0]) if concept in judgements.concepts]
    if not concepts:
        raise ValueError("The judgements and the scores share no concept.")
    for part in blocks(table.shape[0], len(concepts), len(systems)):
        for concept, lists in _lists(systems, concepts[part]):
            signs = signs_of(table, judgements.concepts.index(concept), unjudged_negative) * allowed
            scores = np.array([normalised(own, normalise) for own in lists.values()])
            shares = np.zeros(len(systems))
            shares[list(lists)] = best_weights(scores[:, signs > 0], scores[:, signs < 0])
            learned[concept] = shares.tolist()
    return learned


def best_weights(positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
    """Weights [M] for scores [M, N]: equal, or in tenths. Ties go to those nearest equal."""
    count = len(positive)
    equal = np.full(count, 1 / count)
    if not positive.size:
        return equal

    def merit(weights: np.ndarray) -> tuple[float, float]:
        ap = ap_of_split(weights @ positive, weights @ negative)
        return round(ap, 12), -np.sum((weights - equal) ** 2)

    if count <= _MAX_EXHAUSTIVE:
        tenths = [t for t in itertools.product(range(_STEPS + 1), repeat=count) if sum(t) == _STEPS]
        return max([equal, *np.array(tenths) / _STEPS], key=merit)
    best, most = equal, merit(equal)
    while True:  # coordinate ascent: one system's weight is set, and the others share the rest
        before = best
        for system, share in itertools.product(range(count), np.linspace(0, 1, _STEPS + 1)):
            others = np.where(np.arange(count) == system, 0, best if best[system] < 1 else 1)
            trial = others * (1 - share) / others.sum() + share * (np.arange(count) == system)
            if (own := merit(trial))[0] > most[0]:
                best, most = trial, own
        if best is before:
            return best


def _lists(
    systems: Sequence[Dataset], concepts: Sequence[str]
) -> Iterator[tuple[str, dict[int, np.ndarray]]]:
    """Each concept's scores, by the position of each system that has it."""
    found: dict[str, dict[int, np.ndarray]] = {concept: {} for concept in concepts}
    for position, system in enumerate(systems):
        own = [concept for concept in concepts if concept in concepts_of(system)]
        for concept, scores in zip(own, columns(system, own), strict=True):
            found[concept][position] = scores
    return iter(found.items())
