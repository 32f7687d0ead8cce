"""Trained concept detectors: prediction and storage."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from milsri_jax.concepts.learners import through_cascade
from milsri_jax.concepts.scores import Destination, tabulate
from milsri_jax.core.scores import centred_products
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.storage import prefixed
from milsri_jax.methods.kernels import FeatureMap
from milsri_jax.pipeline.inputs import INDEXER as STORE
from milsri_jax.pipeline.inputs import Inputs

_ARRAYS = ("centre", "w", "b", "stages", "slope", "threshold", "validation_ap")


@dataclasses.dataclass(frozen=True, repr=False)
class Indexer:
    """Made by `concepts.train` or `Indexer.load`. A stage scores w . (map(x) - centre) + b."""

    concepts: tuple[str, ...]  # [C]
    feature_map: Any  # a `FeatureMap`, a `Committee` of networks, or None
    centre: np.ndarray  # [D]
    w: np.ndarray  # [N, D], each concept's stages together
    b: np.ndarray  # [N]
    stages: np.ndarray  # [C], how many each concept has; only a cascade has several
    slope: np.ndarray  # [C]: the log odds are slope * (score - threshold)
    threshold: np.ndarray  # [C]
    validation_ap: np.ndarray  # [C], NaN where nothing was held out
    settings: dict[str, Any]
    inputs: Inputs

    def predict(self, data: Dataset, out: Destination = None) -> Dataset:
        """`data` with each concept's log odds for features: in memory, or in the folder `out`."""
        self.inputs.require_same_extraction(data)
        bags = self.inputs.bags_of(data)
        x = bags.features if self.feature_map is None else self.feature_map(bags.features)
        edges = np.r_[0, np.cumsum(self.stages)]

        def block(concepts: slice) -> np.ndarray:
            own = slice(edges[concepts.start], edges[concepts.stop])
            products, b = centred_products(x, self.w[own], self.centre[None], self.b[own])
            scores = np.asarray(products) + b
            if own.stop - own.start > concepts.stop - concepts.start:
                parts = np.split(scores.T, edges[concepts][1:] - own.start)
                scores = np.column_stack([through_cascade(part) for part in parts])
            scores -= self.threshold[concepts]
            scores *= self.slope[concepts]
            return scores

        job = self.b, self.threshold, self.w[:, :64], np.asarray(x[:64])
        return tabulate(data, self.concepts, block, out, job, [data], int(self.stages.max()))

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays = {name: np.asarray(getattr(self, name)) for name in _ARRAYS}
        if self.feature_map:
            arrays |= {f"map_{k}": np.asarray(v) for k, v in self.feature_map.arrays.items()}
        given, encoder = self.inputs.to_stored()
        content = {"concepts": self.concepts, "settings": self.settings} | given
        STORE.save(Path(path), content, arrays | encoder, {})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Indexer":
        content, arrays = STORE.load(Path(path))
        return cls(
            concepts=tuple(content["concepts"]),
            feature_map=_feature_map(content["settings"], prefixed(arrays, "map_")),
            settings=content["settings"],
            inputs=Inputs.from_stored(content, arrays),
            **{name: arrays[name] for name in _ARRAYS},
        )


def _feature_map(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Any:
    if "backbone" in settings:
        from milsri_jax.nn.keyframe_network import Committee  # Flax is slow to import

        return Committee(settings["backbone"], arrays)
    return FeatureMap(settings["kernel"], arrays) if arrays else None
