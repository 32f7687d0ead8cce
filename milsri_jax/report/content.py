"""What the page says about an event, as JSON values."""

import functools
import math
from typing import Any

import numpy as np
import pandas as pd

from milsri_jax.data.dataset import Dataset
from milsri_jax.methods.catalogue import ALL_SHOTS, METHODS
from milsri_jax.metrics.ranking import average_precision, roc_auc
from milsri_jax.pipeline.detector import Detector
from milsri_jax.pipeline.predictions import Predictions
from milsri_jax.report.charts import event_charts
from milsri_jax.report.media import Album
from milsri_jax.report.shots import Shots, all_shots, kind_examples
from milsri_jax.report.training_set import (
    find_training_set,
    require_training_set,
    seen_in_training,
)

Json = dict[str, Any]

MAX_BARS = 200  # in a timeline
MAX_DOUBTS = 20
_BEST_SHOTS = 3  # pictured beside a timeline
_EXAMPLES = {1: 6, -1: 3}  # of each kind, from positive and from negative videos


class Content:
    """Scores the data once, and then describes one event at a time."""

    def __init__(self, detector: Detector, data: Dataset, training_data: Dataset | None) -> None:
        self.detector, self.found, self.album = detector, detector.predict(data), Album()
        within = find_training_set(detector, self.found)
        given = None if training_data is None else require_training_set(detector, training_data)
        self.training = given or within
        self.seen, self.same_number = seen_in_training(detector, self.found, within or given)
        # The page names a video by its source's number and its position there.
        self.sources = [self.found, given.found] if given else [self.found]
        self.signs = _signs_by_event(detector, data)

    def event(self, event: str, timeline_shots: int) -> Json:
        own = self.detector.by_event[event]
        shots = all_shots(self.found, event)
        signs = self.signs.get(event, np.zeros(len(self.seen), np.int8))
        basis, curve = self._curve(event, signs)
        scale = _scale(shots.score, own.threshold)
        rounded = functools.partial(_listed, decimals=scale["decimals"])
        ranking = self._rankings[event]
        order = ranking.video.cat.codes.to_numpy(int)
        with_timeline = _most_telling(order, signs * ~self.seen, self.found, timeline_shots)
        return {
            "name": event,
            "settings": own.settings.in_use() | {"rounds": own.model.rounds},
            "allShots": own.settings.top >= ALL_SHOTS,
            "pairs": len(own.pair_merits),
            "selects": "lam" in METHODS[own.settings.method].own,
            "oneRound": own.settings.rounds == 1,
            "threshold": own.threshold,
            "scale": scale,
            "predicted": int(ranking.predicted.sum()),
            "positives": int((signs > 0).sum()) if event in self.signs else None,
            "basis": basis,
            "ap": curve and float(average_precision(*curve)),
            "auc": curve and float(roc_auc(*curve)),
            "ranking": {
                "video": order.tolist(),
                "label": signs[order].tolist(),
                "score": rounded(ranking.score),
                "probability": _listed(ranking.probability, 3),
                "shot": ranking.best_shot.tolist(),
                "start": _listed(ranking.start, 3),
            },
            "timelines": {
                video: self._timeline(0, shots.of_video(video), place + 1, scale)
                for place, video in enumerate(with_timeline.tolist())
            },
            "kinds": self._kinds(event, scale),
            "doubts": self._doubtful_labels(event, scale),
            "charts": event_charts(self.detector, event, curve),
        }

    @functools.cached_property
    def _rankings(self) -> dict[str, pd.DataFrame]:
        return _by_event(self.found.ranking())

    @functools.cached_property
    def _held_out(self) -> dict[str, pd.DataFrame]:
        return _by_event(self.detector.out_of_fold())

    def _curve(self, event: str, signs: np.ndarray) -> tuple[str | None, Any]:
        """Labels and scores that the model did not train on, and where they are from."""
        own = self.detector.by_event[event]
        for basis, labels, scores in (
            ("test", signs * ~self.seen, self.found.scores[:, self.found.events.index(event)]),
            ("held out", own.training_labels * ~np.isnan(own.held_out_scores), own.held_out_scores),
        ):
            if (labels > 0).any() and (labels < 0).any():
                return basis, (labels[labels != 0], scores[labels != 0])
        return None, None

    def _kinds(self, event: str, scale: Json) -> Json | None:
        if self.training is None:
            return None
        source, kinds = len(self.sources) - 1, {}
        for sign, count in _EXAMPLES.items():
            examples = kind_examples(self.detector, self.training, event, sign, count)
            for kind, (total, shots) in examples.items():
                for place in range(len(shots.row)):
                    self._picture(source, shots, place, urgency=place + 1)
                group = {"total": total, "video": shots.video.tolist()} | _columns(shots, scale)
                kinds[f"{kind.name.lower()}{sign:+}"] = group
        return kinds

    def _doubtful_labels(self, event: str, scale: Json) -> Json | None:
        if event not in self._held_out:
            return None
        table = self._held_out[event].query("disagreement > 0.5")
        worst = table.head(MAX_DOUBTS)
        rows = [
            {"name": row.video, "label": 2 * row.label - 1, "probability": row.probability}
            for row in worst.itertuples()
        ]
        if self.training:
            shots = all_shots(self.training.found, event)
            videos = self.training.positions[worst.video.cat.codes].tolist()
            for place, (row, video) in enumerate(zip(rows, videos, strict=True)):
                own = shots.of_video(video)
                timeline = self._timeline(len(self.sources) - 1, own, 2 * (place + 1), scale)
                row |= {"video": video, "timeline": timeline}
        return {"total": len(table), "rows": rows}

    def _timeline(self, source: int, shots: Shots, urgency: int, scale: Json) -> Json:
        bars = shots.thinned(MAX_BARS)
        best = np.argsort(-bars.score, kind="stable")[:_BEST_SHOTS].tolist()
        for bar in best:  # many videos with their best shot say more than a few with three
            self._picture(source, bars, bar, urgency * (1 if bar == best[0] else 4))
        return _columns(bars, scale) | {"best": best}

    def _picture(self, source: int, shots: Shots, index: int, urgency: int) -> None:
        key = f"{source}/{shots.video[index]}/{shots.shot[index]}"
        self.album.ask(urgency, self.sources[source].data, int(shots.row[index]), key)


def _signs_by_event(detector: Detector, data: Dataset) -> dict[str, np.ndarray]:
    """The data's labels for those of the model's events that it names."""
    data = detector.labelled(data)
    return dict(zip(data.events, data.signs, strict=True))


def _by_event(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return dict(iter(table.groupby("event", observed=True)))


def _most_telling(
    order: np.ndarray, signs: np.ndarray, found: Predictions, budget: int
) -> np.ndarray:
    """The videos whose timelines fit `budget`: in turn, two from the top and a labelled positive.

    Without the positives, the videos that the model missed would have none.
    """
    turn = np.arange(len(order))
    positive = signs[order] > 0
    turn[positive] = np.minimum(turn[positive], 2 * np.arange(positive.sum()))
    videos = order[np.argsort(turn, kind="stable")]
    bars = np.minimum(np.asarray(found.data.bags.lengths)[videos], MAX_BARS)
    return videos[np.cumsum(bars) <= budget]


def _scale(scores: np.ndarray, threshold: float) -> Json:
    """The range of an event's bars, and the decimals that tell its scores apart."""
    low, high = min(float(np.quantile(scores, 0.01)), threshold), float(scores.max())
    span = high - low or 1.0
    return {"low": low, "span": span, "decimals": max(2, 2 - math.floor(math.log10(span)))}


def _columns(shots: Shots, scale: Json) -> Json:
    return {
        "shot": shots.shot.tolist(),
        "score": _listed(shots.score, scale["decimals"]),
        "start": _listed(shots.start, 3),
        "end": _listed(shots.end, 3),
    }


def _listed(values: Any, decimals: int) -> list[float | None]:
    """Short numbers, and None for NaN, which JSON lacks."""
    values = np.asarray(values, float).round(decimals)
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
