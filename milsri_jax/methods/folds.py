"""Folds of videos that keep groups together and spread every event's positives."""

import numpy as np


def assign_folds(signs: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The fold of each video, [V], or -1 if no event uses it. There may be fewer than `count`.

    Groups with the rarest class go first, each to the fold that has least of that class.

    Args:
      signs: [E, V] of +1, -1, and 0 for left out.
      groups: [V] names; videos that share one stay together.
      count: The number of folds.
      seed: Breaks ties.
    """
    used = signs.any(0)
    names, group = np.unique(groups[used], return_inverse=True)
    classes = np.vstack([signs > 0, signs < 0])[:, used].T
    holdings = np.zeros((len(names), classes.shape[1]))
    np.add.at(holdings, group, classes)
    totals = np.where(holdings > 0, holdings.sum(0), np.inf)
    rarest, sizes = totals.argmin(1), np.bincount(group)
    luck = np.random.default_rng(seed).random(len(names))

    held, loads = np.zeros((count, classes.shape[1])), np.zeros(count)
    fold_of_group = np.empty(len(names), int)
    for g in np.lexsort((luck, -sizes, rarest, totals.min(1))):
        fold = fold_of_group[g] = np.lexsort((loads, held[:, rarest[g]]))[0]
        held[fold] += holdings[g]
        loads[fold] += sizes[g]
    folds = np.full(len(groups), -1)
    folds[used] = np.unique(fold_of_group, return_inverse=True)[1][group]
    return folds


def trainable(signs: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """For each event, whether both classes remain whichever fold is held out."""
    rest = signs[:, None] * (folds != np.arange(folds.max() + 1)[:, None])
    return np.all((rest > 0).any(2) & (rest < 0).any(2), 1)
