"""What every way of training concepts shares: its checks, held-out videos and probabilities."""

import numpy as np
from scipy import sparse

from milsri_jax.core import checks
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.judgements import Judgements, signs_of
from milsri_jax.methods.calibration import platt

_CALIBRATION_NEGATIVES = 5000


def checked_table(
    data: Dataset, judgements: Judgements, unjudged_negative: bool
) -> sparse.csc_array:
    """The judgements on `data`, in which every concept has both classes."""
    table = judgements.on(data)
    for number, concept in enumerate(judgements.concepts):
        signs = signs_of(table, number, unjudged_negative)
        if signs.max() <= 0:
            raise ValueError(f"Concept {concept!r} has no positive shot in the data.")
        if signs.min() >= 0:
            raise ValueError(
                f"Concept {concept!r} has no negative shot. If shots without a judgement are "
                "negative, pass --unjudged_negative."
            )
    return table


def split(data: Dataset, holdout: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each video's group as a number, and whether it is held out."""
    checks.require("holdout", holdout, "at least 0 and below 1", lambda v: (v >= 0) & (v < 1))
    checks.non_negative("seed", seed)
    names, group = np.unique(data.groups, return_inverse=True)
    return group, np.random.default_rng(seed).permutation(len(names))[group] < int(
        holdout * len(names)
    )


def has_both_classes(signs: np.ndarray) -> bool:
    return bool(signs.max() > 0 > signs.min())


def calibrate(
    positive: np.ndarray, negative: np.ndarray, rng: np.random.Generator
) -> tuple[float, float]:
    """Platt's slope and threshold, from a sample of the negatives."""
    sample = rng.choice(negative, min(len(negative), _CALIBRATION_NEGATIVES), replace=False)
    scores = np.append(positive, sample)
    slope, threshold = platt(np.arange(len(scores)) < len(positive), scores)
    return slope, threshold + np.log(len(negative) / len(sample)) / slope
