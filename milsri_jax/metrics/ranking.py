"""Average precision and the area under the ROC curve, for many rankings at once.

Tied scores enter together, so the order of the items never matters. Both measures are NaN where
they are undefined. An item of weight n counts as n items.
"""

from typing import Any

import numpy as np


def average_precision(labels: Any, scores: Any, weights: Any = 1) -> np.ndarray:
    """The mean, over positives, of the precision at each one's score. [N], [..., N] -> [...].

    Example:
      >>> float(average_precision([1, 0, 1, 0, 0, 1], [6, 5, 4, 3, 2, 1]).round(6))
      0.722222
    """
    relevant, other, tie_end = _ranked(labels, scores, weights)
    hits, misses = _down_to(tie_end, relevant), _down_to(tie_end, other)
    with np.errstate(invalid="ignore"):
        return np.sum(relevant * hits / (hits + misses), -1) / np.sum(relevant, -1)


def ap_of_split(positive: np.ndarray, negative: np.ndarray) -> float:
    """`average_precision` from each class's scores. It sorts values alone, which is far faster."""
    hits, misses = (
        len(own) - np.searchsorted(np.sort(own), positive) for own in (positive, negative)
    )
    return float(np.mean(hits / (hits + misses)))


def roc_auc(labels: Any, scores: Any, weights: Any = 1) -> np.ndarray:
    """The chance that a positive outscores a negative; ties count half. [N], [..., N] -> [...]."""
    positive = _positive(labels)

    def pairs_not_won(first: np.ndarray, scores: np.ndarray) -> np.ndarray:
        mine, other, tie_end = _ranked(first, scores, weights)
        return np.sum(mine * _down_to(tie_end, other), -1)

    scores = np.asarray(scores)
    lead = pairs_not_won(~positive, scores) - pairs_not_won(positive, scores)
    with np.errstate(invalid="ignore"):
        return 0.5 + lead / (2.0 * np.sum(weights * positive) * np.sum(weights * ~positive))


def _positive(labels: Any) -> np.ndarray:
    labels = np.asarray(labels)
    if not np.can_cast(labels.dtype, np.float64, "same_kind"):
        raise ValueError(f"Labels must be numbers or booleans, but have type {labels.dtype}.")
    if np.isnan(labels).any():
        raise ValueError("A label is NaN. Leave out the items that have no label.")
    return labels > 0


def _down_to(rank: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.take_along_axis(np.cumsum(weights, -1), rank, -1)


def _ranked(labels: Any, scores: Any, weights: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positive and negative weight by falling score, and the last rank that ties with each."""
    labels, scores = _positive(labels), np.asarray(scores, float)
    if not scores.ndim or labels.shape != scores.shape[-1:]:
        raise ValueError(f"Labels have shape {labels.shape}, but scores {scores.shape}.")
    if np.isnan(scores).any():
        raise ValueError("A score is NaN, so there is no ranking.")
    order = np.argsort(-scores, -1)
    falling = np.take_along_axis(scores, order, -1)
    count = len(labels)
    end = np.broadcast_to(np.arange(count), scores.shape).copy()
    end[..., :-1][falling[..., :-1] == falling[..., 1:]] = count
    tie_end = np.minimum.accumulate(end[..., ::-1], -1)[..., ::-1]
    return (weights * labels)[order], (weights * ~labels)[order], tie_end
