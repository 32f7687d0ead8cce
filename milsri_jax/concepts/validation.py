"""What every way of training concepts shares: its checks, held-out videos and probabilities."""

import numpy as np
from scipy import sparse

from milsri_jax.core import checks
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.judgements import Judgements, shots_in, signs_of
from milsri_jax.methods.calibration import platt

_CALIBRATION_NEGATIVES = 5000


def checked_table(
    data: Dataset, judgements: Judgements, unjudged_negative: bool
) -> tuple[sparse.csc_array, np.ndarray]:
    """The judgements on the shots to train on, and those shots. Every concept has both classes."""
    table, allowed = judgements.on(data), shots_in(data, "train")
    table.data *= allowed[table.indices]
    table.eliminate_zeros()
    where = "the data" if data.split is None else "the data's training part"
    for number, concept in enumerate(judgements.concepts):
        signs = signs_of(table, number, unjudged_negative) * allowed
        if signs.max() <= 0:
            raise ValueError(f"Concept {concept!r} has no positive shot in {where}.")
        if signs.min() >= 0:
            raise ValueError(
                f"Concept {concept!r} has no negative shot. If shots without a judgement are "
                "negative, pass --unjudged_negative."
            )
    return table, allowed


def split(data: Dataset, holdout: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each video's group as a number, and whether it is held out."""
    checks.require("holdout", holdout, "at least 0 and below 1", lambda v: (v >= 0) & (v < 1))
    checks.non_negative("seed", seed)
    group, allowed = np.unique(data.groups, return_inverse=True)[1], data.in_part("train")
    own = np.unique(group[allowed])
    chosen = np.random.default_rng(seed).permutation(len(own)) < int(holdout * len(own))
    return group, allowed & np.isin(group, own[chosen])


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
