"""A detector's verdicts, as arrays and as tables."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from milsri_jax.data.dataset import Dataset

HEADERS = (
    "video,event,score,probability,predicted,best_shot,start,end",
    "video,event,shot,score,start,end",
    "video,event,shot,score,start,end,x,y",
)


class Predictions(NamedTuple):
    """Videos are in the order of `data`."""

    data: Dataset
    events: tuple[str, ...]
    scores: np.ndarray  # [V, E]
    log_odds: np.ndarray  # [V, E]
    best_shot: np.ndarray  # [V, E], the position in the video, from 0
    shot_scores: np.ndarray  # [R, E]

    @property
    def probabilities(self) -> np.ndarray:  # [V, E]
        return expit(self.log_odds)

    @property
    def predicted(self) -> np.ndarray:  # [V, E] bool
        return self.log_odds > 0

    def ranking(self) -> pd.DataFrame:
        """A row per event and video, each event's best video first."""
        event, video = _by_event(np.argsort(-self.scores, axis=0, kind="stable"))
        shot = self.best_shot[video, event]
        row = np.asarray(self.data.bags.starts)[video] + shot
        return pd.DataFrame(
            named(self.data.ids, video, self.events, event)
            | {
                "score": self.scores[video, event],
                "probability": self.probabilities[video, event].astype(np.float32),
                "predicted": self.predicted[video, event].astype(int),
                "best_shot": shot,
            }
            | times_of(self.data, row, row)
        )

    def shots(self) -> pd.DataFrame:
        """A row per event and shot, in the order of the data."""
        bags = self.data.bags
        rows = np.flatnonzero(bags.valid)
        event, row = _by_event(np.tile(rows[:, None], len(self.events)))
        video, coords = np.asarray(bags.bag_of_row)[row], self.data.shot_coords
        return pd.DataFrame(
            named(self.data.ids, video, self.events, event)
            | {"shot": row - np.asarray(bags.starts)[video], "score": self.shot_scores[row, event]}
            | times_of(self.data, row, row)
            | ({} if coords is None else {"x": coords[row, 0], "y": coords[row, 1]})
        )


def times_of(data: Dataset, first: np.ndarray, last: np.ndarray) -> dict[str, Any]:
    """The `start` and `end` columns of a table, for the rows from `first` to `last`."""
    if data.shot_times is None:
        return {"start": np.nan, "end": np.nan}
    return {"start": data.shot_times[first, 0], "end": data.shot_times[last, 1]}


def named(ids: Any, video: np.ndarray, events: Any, event: np.ndarray) -> dict[str, Any]:
    """The `video` and `event` columns of a table."""
    return {
        "video": pd.Categorical.from_codes(video, pd.Index(ids, dtype=object)),
        "event": pd.Categorical.from_codes(event, pd.Index(events, dtype=object)),
    }


def _by_event(items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[N, E] -> each item's event and the item, one event after another."""
    return np.repeat(np.arange(items.shape[1]), len(items)), items.T.ravel()
