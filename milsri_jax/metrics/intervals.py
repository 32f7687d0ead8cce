"""Measures of when: scores by frame, and detected intervals. An interval excludes its end."""

import numpy as np

from milsri_jax.metrics.ranking import average_precision, roc_auc


def union(intervals: np.ndarray) -> np.ndarray:
    """[N, 2] -> the same time as sorted intervals that neither overlap nor touch.

    Example:
      >>> union(np.array([[5, 6], [0, 2], [1, 3]])).tolist()
      [[0, 3], [5, 6]]
    """
    starts, ends = np.sort(intervals, axis=0).T
    gap = starts[1:] > ends[:-1]
    return np.stack([np.r_[starts[:1], starts[1:][gap]], np.r_[ends[:-1][gap], ends[-1:]]], 1)


def covered(shots: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """How much of each of a video's shots, [S, 2], lies within `truth`, [N, 2]."""
    return _overlaps(shots, union(truth)).sum(1)


def frame_measures(scores: np.ndarray, frames: np.ndarray, true: np.ndarray) -> dict[str, float]:
    """AUC and AP over frames, of shots that give one score to `frames`, of which `true` are."""
    labels, weights = np.repeat([1, 0], len(scores)), np.r_[true, frames - true]
    kept = weights > 1e-9 * np.tile(frames, 2)
    pieces = labels[kept], np.tile(scores, 2)[kept], weights[kept]
    return {"frame_auc": float(roc_auc(*pieces)), "frame_ap": float(average_precision(*pieces))}


def detection_ap(
    videos: np.ndarray,  # [N], an index into `truth`
    found: np.ndarray,  # [N, 2]
    scores: np.ndarray,  # [N]
    truth: list[np.ndarray],  # [M, 2] for each video
    least_iou: float,
) -> float:
    """AP as THUMOS and ActivityNet define it, or NaN if there is nothing to find.

    From the best score down, a detection claims the unclaimed true interval that it overlaps most.
    Each hit counts with the best precision at its rank or any later one.
    """
    unclaimed = [np.ones(len(own), bool) for own in truth]
    hits = np.zeros(len(scores), bool)
    for rank, i in enumerate(np.argsort(-scores, kind="stable")):
        own, free = truth[videos[i]], unclaimed[videos[i]]
        shared = _overlaps(found[i : i + 1], own)[0]
        iou = free * shared / (np.ptp(found[i]) + own[:, 1] - own[:, 0] - shared)
        if np.any(iou >= least_iou - 1e-9):
            hits[rank], free[np.argmax(iou)] = True, False
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    total = sum(map(len, truth))
    return np.maximum.accumulate(precision[::-1])[::-1][hits].sum() / total if total else np.nan


def _overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(a[:, 1:], b[:, 1]) - np.maximum(a[:, :1], b[:, 0]), 0)
