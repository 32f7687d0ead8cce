"""A trained detector for one or more events: prediction and storage."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.special import expit

from milsri_jax.core.bags import Bags
from milsri_jax.core.scores import best_positions, centred_products, pool
from milsri_jax.data.dataset import DEFAULT_EVENT, Dataset
from milsri_jax.data.files import write_csv
from milsri_jax.data.storage import Store
from milsri_jax.methods.search import Model
from milsri_jax.methods.settings import Settings
from milsri_jax.pipeline.event_detector import EventDetector, from_stored, to_stored
from milsri_jax.pipeline.inputs import INDEXER, Inputs
from milsri_jax.pipeline.predictions import Predictions, named

STORE = Store("model", version=1)


@dataclasses.dataclass(frozen=True)
class Detector:
    """Made by `train` or `Detector.load`."""

    by_event: dict[str, EventDetector] = dataclasses.field(repr=False)
    method: str
    dim: int
    feature_names: tuple[str, ...] | None = dataclasses.field(repr=False)
    training_ids: tuple[str, ...] = dataclasses.field(repr=False)
    extraction: dict[str, Any] | None = None  # that of the training data
    encoder: dict[str, np.ndarray] | None = dataclasses.field(default=None, repr=False)

    @property
    def events(self) -> tuple[str, ...]:
        return tuple(self.by_event)

    @property
    def settings(self) -> dict[str, Settings]:
        return {event: learned.settings for event, learned in self.by_event.items()}

    @property
    def calibration(self) -> tuple[np.ndarray, np.ndarray]:
        """Each event's slope and threshold: the log odds are slope * (score - threshold)."""
        slope, threshold = np.array([(e.slope, e.threshold) for e in self.by_event.values()]).T
        return slope, threshold

    def predict(self, data: Dataset | Bags) -> Predictions:
        """Scores every video and shot for every event.

        A `Dataset` must have been extracted as the training data was. Bare `Bags` are trusted.
        """
        if isinstance(data, Bags):
            data = Dataset(data)
        else:
            self.inputs.require_same_extraction(data)
        learned, bags = list(self.by_event.values()), self.inputs.bags_of(data)
        by_map: dict[int, list[int]] = {}
        for event, own in enumerate(learned):
            by_map.setdefault(id(own.model.feature_map), []).append(event)
        parts = [_shot_scores(bags, [learned[e].model for e in es]) for es in by_map.values()]
        tops = tuple(own.settings.top for own in learned)
        order = np.argsort(np.concatenate(list(by_map.values())))
        shot_scores, scores, best = jax.device_get(_read_out(bags, parts, order, tops))
        slope, threshold = self.calibration
        log_odds = slope * (scores - threshold)
        return Predictions(data, self.events, scores, log_odds, best, shot_scores)

    def labelled(self, data: Dataset) -> Dataset:
        """`data` with those of our events that it names. A lone event without a name is ours."""
        names = self.events + data.events
        if len(names) == 2 and len(data.events) == 1 and DEFAULT_EVENT in names:
            return data.replace(events=self.events)
        known = set(map(str.casefold, data.events))
        shared = [event for event in self.events if event.casefold() in known]
        return data.with_events(shared).replace(events=shared)

    def out_of_fold(self) -> pd.DataFrame:
        """Each training video's held-out score, those that most contradict their label first."""
        learned = self.by_event.values()
        scores = np.array([own.held_out_scores for own in learned])
        signs = np.array([own.training_labels for own in learned])
        log_odds = np.array([own.slope * (own.held_out_scores - own.threshold) for own in learned])
        event, video = np.nonzero(~np.isnan(scores))
        worst_first = np.argsort((signs * log_odds)[event, video], kind="stable")
        place = event, video = event[worst_first], video[worst_first]
        return pd.DataFrame(
            named(self.training_ids, video, self.events, event)
            | {
                "label": (signs[place] > 0).astype(int),
                "score": scores[place],
                "probability": expit(log_odds[place]),
                "disagreement": expit(-(signs * log_odds)[place]),
            }
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a folder. A model already there stays whole until the new one is complete."""
        learned, arrays = to_stored(self.by_event)
        given, encoder = self.inputs.to_stored()
        content = {"method": self.method, **given, **learned, "training_ids": self.training_ids}
        table = {"out_of_fold.csv": lambda file: write_csv(self.out_of_fold(), file)}
        STORE.save(Path(path), content, arrays | encoder, table)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Detector":
        content, arrays = STORE.load(Path(path))
        return cls(
            from_stored(content, arrays, path),
            content["method"],
            training_ids=tuple(content["training_ids"]),
            **Inputs.from_stored(content, arrays)._asdict(),
        )

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.dim, self.feature_names, self.extraction, self.encoder)


def inputs_of(model: Any) -> tuple[Inputs | None, tuple[str, ...]]:
    """What a detector, an indexer or the folder of either expects, and a detector's events."""
    if isinstance(model, str | os.PathLike):
        if INDEXER.manifest_path(Path(model)).exists():
            return Inputs.from_stored(*INDEXER.load(Path(model))), ()
        model = Detector.load(model)
    if model is None or isinstance(model, Inputs):
        return model, ()
    return model.inputs, getattr(model, "events", ())


def _shot_scores(bags: Bags, models: list[Model]) -> tuple[jax.Array, np.ndarray]:
    """Products [R, K] and biases [K] of models that share a feature map."""
    feature_map = models[0].feature_map
    x = bags.features if feature_map is None else feature_map.of_bags(bags)
    stacked = (
        np.array([getattr(model, name) for model in models]) for name in ("w", "centre", "b")
    )
    return centred_products(x, *stacked)


@jax.jit(static_argnames="tops")
def _read_out(bags: Bags, parts: Any, order: jax.Array, tops: tuple[int, ...]) -> Any:
    scores = jax.numpy.hstack([part + b for part, b in parts])
    scores = scores if len(parts) == 1 else scores[:, order]
    scores = jax.numpy.where(bags.valid[:, None], scores, -np.inf)
    return scores, pool(bags, scores, np.array(tops)), best_positions(bags, scores)
