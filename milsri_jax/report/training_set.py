"""Recognises a model's training videos, so that their scores never pass for a test."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pandas as pd

from milsri_jax.data.dataset import Dataset
from milsri_jax.pipeline.detector import Detector
from milsri_jax.pipeline.predictions import Predictions

_PROBES = 8
_MEAN_TOLERANCE = 1e-3  # of the spread; another sample of a million shots is further off


class TrainingSet(NamedTuple):
    """Scored data that holds all of a model's training videos, and perhaps others."""

    found: Predictions
    positions: np.ndarray  # where each of `detector.training_ids` is in the data, or -1

    def spread(self, values: np.ndarray) -> np.ndarray:
        """A value per training video -> one per video of the data, 0 for the others."""
        result = np.zeros(len(self.found.scores), values.dtype)
        result[self.positions[self.positions >= 0]] = values[self.positions >= 0]
        return result


def find_training_set(detector: Detector, found: Predictions) -> TrainingSet | None:
    """Names only suggest a match, as two sets may share them. The features must confirm it."""
    guesses = [_positions(detector.training_ids, found.data.ids)]
    if len(found.scores) == len(detector.training_ids):
        guesses.append(np.arange(len(found.scores)))  # the same videos under other names
    for positions in guesses:
        guess = TrainingSet(found, positions)
        if _has_shot_counts(detector, guess) and _has_mean(detector, guess):
            return guess
    return None


def require_training_set(detector: Detector, data: Dataset) -> TrainingSet:
    if training := find_training_set(detector, detector.predict(data)):
        return training
    raise ValueError(
        f"The training data given is not what the model was trained on: that was "
        f"{_used(detector).sum():,} videos, and some are missing here or have other features."
    )


def seen_in_training(
    detector: Detector, found: Predictions, training: TrainingSet | None
) -> tuple[np.ndarray, np.ndarray]:
    """Which videos the model trained on, and which others only share a number with one of those.

    With no training features to compare, a shared name counts, unless it is a mere number.
    """
    ids, used = found.data.ids, _used(detector)
    if training is None:
        shared = _positions(ids, np.array(detector.training_ids, object)[used]) >= 0
        numbered = np.array([name.isdigit() for name in ids])
        return shared & ~numbered, shared & numbered
    seen = training.spread(used)
    if training.found is not found:
        twin = _positions(ids, training.found.data.ids)
        gap = np.abs(found.scores - training.found.scores[twin])
        same = (gap <= _MEAN_TOLERANCE * training.found.scores.std(0)).all(1)
        seen = (twin >= 0) & seen[twin] & same
    return seen, np.zeros_like(seen)


def _positions(names: object, among: object) -> np.ndarray:
    return pd.Index(among, dtype=object).get_indexer(pd.Index(names, dtype=object))


def _used(detector: Detector) -> np.ndarray:
    return np.any([own.training_labels for own in detector.by_event.values()], 0)


def _has_shot_counts(detector: Detector, guess: TrainingSet) -> bool:
    if (guess.positions[_used(detector)] < 0).any():
        return False
    lengths = np.asarray(guess.found.data.bags.lengths)[guess.positions]
    return all(
        lengths[own.training_labels == sign].sum() == count
        for own in detector.by_event.values()
        for sign, count in zip((1, -1), own.model.selected[0], strict=True)
    )


def _has_mean(detector: Detector, guess: TrainingSet) -> bool:
    """A model is centred on its training shots, so any weights score them 0 on average."""
    own = next(iter(detector.by_event.values()))
    weights = np.random.default_rng(0).normal(size=(_PROBES, len(own.model.w)))
    probes = {
        str(number): own._replace(model=own.model._replace(w=w, b=0.0))
        for number, w in enumerate(weights.astype(own.model.w.dtype))
    }
    data = guess.found.data
    rows = guess.spread(_used(detector))[np.asarray(data.bags.bag_of_row)]
    rows &= np.asarray(data.bags.valid)
    scores = dataclasses.replace(detector, by_event=probes).predict(data).shot_scores[rows]
    rounding = 1e-6 * np.abs(weights * own.model.centre).sum(1)
    allowed = _MEAN_TOLERANCE * scores.std(0, dtype=float) + rounding
    return bool(np.all(np.abs(scores.mean(0, dtype=float)) <= allowed))
