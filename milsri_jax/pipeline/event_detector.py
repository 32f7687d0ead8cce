"""What was learned for each event, and its form in a saved model."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from milsri_jax.data.storage import prefixed
from milsri_jax.methods.catalogue import METHODS
from milsri_jax.methods.kernels import FeatureMap
from milsri_jax.methods.search import Model
from milsri_jax.methods.settings import KERNELS, Settings

Arrays = dict[str, np.ndarray]


class EventDetector(NamedTuple):
    """What was learned for one event."""

    settings: Settings
    model: Model
    slope: float  # the log odds are slope * (score - threshold)
    threshold: float
    training_labels: np.ndarray  # [V] of +1, -1, and 0 for left out
    held_out_scores: np.ndarray  # [V], NaN where there is none
    pair_merits: np.ndarray  # [P, 3]: each lam and gamma that the search tried, and its best merit


def to_stored(by_event: dict[str, EventDetector]) -> tuple[dict[str, Any], Arrays]:
    """JSON and named arrays. A feature map that events share is stored once."""
    maps = {id(own.model.feature_map): own.model.feature_map for own in by_event.values()}
    arrays = {
        f"map_{number}_{name}": np.asarray(array)
        for number, feature_map in enumerate(maps.values())
        for name, array in (feature_map.arrays if feature_map else {}).items()
    }
    events = []
    for number, (name, own) in enumerate(by_event.items()):
        arrays |= {
            f"event_{number}_centre": own.model.centre,
            f"event_{number}_w": own.model.w,
            f"event_{number}_labels": own.training_labels,
            f"event_{number}_held_out": own.held_out_scores,
        }
        events.append(
            {
                "name": name,
                "settings": dataclasses.asdict(own.settings),
                "map": list(maps).index(id(own.model.feature_map)),
                "b": own.model.b,
                "selected": own.model.selected.tolist(),
                "pair_merits": own.pair_merits.tolist(),
                "slope": own.slope,
                "threshold": own.threshold,
            }
        )
    kernels = [feature_map and feature_map.kernel for feature_map in maps.values()]
    return {"kernels": kernels, "events": events}, arrays


def from_stored(content: dict[str, Any], arrays: Arrays, path: object) -> dict[str, EventDetector]:
    if content["method"] not in METHODS:
        raise ValueError(
            f"The model in {path} uses the method {content['method']!r}, which this release "
            "lacks. Upgrade milsri_jax."
        )
    maps = [
        kernel and _feature_map(kernel, prefixed(arrays, f"map_{number}_"))
        for number, kernel in enumerate(content["kernels"])
    ]
    by_event = {}
    for number, event in enumerate(content["events"]):
        own = prefixed(arrays, f"event_{number}_")
        if unknown := event["settings"].keys() - vars(Settings()):
            raise ValueError(
                f"The model in {path} has the setting {min(unknown)!r}, which this release "
                "lacks. Upgrade milsri_jax."
            )
        by_event[event["name"]] = EventDetector(
            Settings(**{"method": content["method"]} | event["settings"]),
            Model(
                maps[event["map"]],
                own["centre"],
                own["w"],
                event["b"],
                np.array(event["selected"]),
            ),
            event["slope"],
            event["threshold"],
            own["labels"],
            own["held_out"],
            np.reshape(event["pair_merits"], (-1, 3)),
        )
    return by_event


def _feature_map(kernel: str, arrays: Arrays) -> Any:
    if kernel in KERNELS:
        return FeatureMap(kernel, arrays)
    from milsri_jax.nn.bag_training import Network  # Flax is slow to import

    return Network(kernel, arrays)
