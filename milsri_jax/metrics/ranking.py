"""Average precision and the area under the ROC curve, for many rankings at once.

Tied scores enter together, so the order of the items never matters. Both measures are NaN where
they are undefined.
"""

from typing import Any

import numpy as np


def average_precision(labels: Any, scores: Any) -> np.ndarray:
    """The mean, over positives, of the precision at each one's score. [N], [..., N] -> [...].

    Example:
      >>> float(average_precision([1, 0, 1, 0, 0, 1], [6, 5, 4, 3, 2, 1]).round(6))
      0.722222
    """
    relevant, tie_end = _ranked(labels, scores)
    hits = np.take_along_axis(np.cumsum(relevant, -1), tie_end, -1)
    with np.errstate(invalid="ignore"):
        return np.sum(relevant * hits / (tie_end + 1), -1) / np.sum(relevant, -1)


def roc_auc(labels: Any, scores: Any) -> np.ndarray:
    """The chance that a positive outscores a negative; ties count half. [N], [..., N] -> [...]."""
    positive = _positive(labels)

    def pairs_not_won(first: np.ndarray, scores: np.ndarray) -> np.ndarray:
        mine, tie_end = _ranked(first, scores)
        return np.sum(mine * np.take_along_axis(np.cumsum(~mine, -1), tie_end, -1), -1)

    scores = np.asarray(scores)
    lead = pairs_not_won(~positive, scores) - pairs_not_won(positive, scores)
    with np.errstate(invalid="ignore"):
        return 0.5 + lead / (2.0 * positive.sum() * (~positive).sum())


def _positive(labels: Any) -> np.ndarray:
    labels = np.asarray(labels)
    if not np.can_cast(labels.dtype, np.float64, "same_kind"):
        raise ValueError(f"Labels must be numbers or booleans, but have type {labels.dtype}.")
    if np.isnan(labels).any():
        raise ValueError("A label is NaN. Leave out the items that have no label.")
    return labels > 0


def _ranked(labels: Any, scores: Any) -> tuple[np.ndarray, np.ndarray]:
    """Relevance by falling score, and for each rank the last rank that ties with it."""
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
    return labels[order], np.minimum.accumulate(end[..., ::-1], -1)[..., ::-1]
