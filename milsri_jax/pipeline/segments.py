"""Merges shots into the intervals that show an event."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from milsri_jax.data.dataset import Dataset
from milsri_jax.pipeline.detector import Detector
from milsri_jax.pipeline.fusion import Fusion
from milsri_jax.pipeline.predictions import Predictions, named, times_of

HEADER = "video,event,score,probability,start,end,first_shot,last_shot"


class Timeline(NamedTuple):
    """Shots on a scale that events and folds share. [R, E] each."""

    log_odds: np.ndarray  # that a video of such shots would get
    shows: np.ndarray  # bool: the shot may belong to a segment


def timeline(detector: Detector | Fusion, found: Predictions) -> Timeline:
    """A shot shows the event if its video is predicted, and it lies on the SVM's positive side.

    Where even the threshold is below that side, passing the threshold is enough.
    """
    slope, threshold = detector.calibration
    predicted = found.predicted[np.asarray(found.data.bags.bag_of_row)]
    shows = predicted & (found.shot_scores > np.minimum(threshold, 0))
    return Timeline(slope * (found.shot_scores - threshold), shows)


def runs(data: Dataset, log_odds: np.ndarray, shows: np.ndarray) -> np.ndarray:
    """The first, last and best row, [3, N], of each run whose best shot passes the threshold."""
    rows = np.flatnonzero(shows)
    video = np.asarray(data.bags.bag_of_row)[rows]
    opens = (np.diff(rows, prepend=-2) > 1) | (np.diff(video, prepend=-1) > 0)
    best = rows[np.lexsort((-log_odds[rows], np.cumsum(opens)))][opens]
    found = np.stack([rows[opens], rows[np.roll(opens, -1)], best])
    return found[:, log_odds[best] > 0]


def segments(detector: Detector | Fusion, found: Predictions) -> pd.DataFrame:
    """A row per detected interval, each event's best first. `found` is `detector.predict(data)`."""
    data, tables = found.data, []
    log_odds, shows = timeline(detector, found)
    for e in range(len(found.events)):
        own = runs(data, log_odds[:, e], shows[:, e])
        first, last, best = own[:, np.argsort(-log_odds[own[2], e], kind="stable")]
        video = np.asarray(data.bags.bag_of_row)[first]
        offset = np.asarray(data.bags.starts)[video]
        columns = {
            "score": found.shot_scores[best, e],
            "probability": expit(log_odds[best, e]).astype(np.float32),
            **times_of(data, first, last),
            "first_shot": first - offset,
            "last_shot": last - offset,
        }
        event = np.full_like(video, e)
        tables.append(pd.DataFrame(named(data.ids, video, found.events, event) | columns))
    return pd.concat(tables, ignore_index=True)
