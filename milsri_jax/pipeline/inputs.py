"""The kind of features that a model was trained on, and must be given."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from milsri_jax.core.bags import Bags
from milsri_jax.core.scores import check_width
from milsri_jax.data import columns
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.extraction_settings import require_same
from milsri_jax.data.storage import Store, prefixed

INDEXER = Store("indexer", version=1)


class Inputs(NamedTuple):
    dim: int
    feature_names: tuple[str, ...] | None
    extraction: dict[str, Any] | None
    encoder: dict[str, np.ndarray] | None = None

    @classmethod
    def of(cls, data: Dataset) -> "Inputs":
        return cls(data.bags.dim, data.feature_names, data.extraction, data.encoder)

    @classmethod
    def from_stored(cls, content: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Inputs":
        names = content["feature_names"] and tuple(content["feature_names"])
        return cls(
            content["dim"], names, content["extraction"], prefixed(arrays, "encoder_") or None
        )

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        content = self._asdict()
        return content, {f"encoder_{k}": v for k, v in (content.pop("encoder") or {}).items()}

    def require_same_extraction(self, data: Dataset) -> None:
        """Other features of the same width would give scores that look right and mean nothing."""
        if self.extraction and data.extraction:
            advice = "Extract these videos with `--model`, or give the videos themselves."
            require_same(data.extraction, self.extraction, "The model", advice)
        elif self.extraction or data.extraction:
            one, other = "features that milsri extracted from videos", "a plain feature file"
            trained, given = (one, other) if self.extraction else (other, one)
            raise ValueError(
                f"The model was trained on {trained}, but was given {given}. Give it data of the "
                "kind it was trained on."
            )

    def bags_of(self, data: Dataset) -> Bags:
        """The bags, with named columns where the model expects them."""
        bags = data.bags
        if self.feature_names and data.feature_names not in (None, self.feature_names):
            given = [columns.key(name) for name in data.feature_names or ()]
            for name in self.feature_names:
                if given.count(columns.key(name)) != 1:
                    raise ValueError(
                        f"The model needs one column named {name!r}, as in its training."
                    )
            order = np.array([given.index(columns.key(name)) for name in self.feature_names])
            bags = dataclasses.replace(bags, features=bags.features[:, order])
        check_width(data.bags, self.dim)
        return bags
