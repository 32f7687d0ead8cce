"""A division of videos into training, validation and test, as people spell it."""

import warnings
from collections.abc import Iterable

import numpy as np

from milsri_jax.data.dataset import PARTS, Dataset
from milsri_jax.data.labels import spelling

_PART_OF = {part: part for part in PARTS} | {"training": "train", "testing": "test"}
_PART_OF |= dict.fromkeys(("val", "valid", "dev"), "validation")


def is_part(word: str) -> bool:
    return spelling(word) in _PART_OF


def read(words: Iterable[str]) -> np.ndarray | None:
    """None where they divide nothing: they are all one part, or are numbers of folds."""
    words = list(words)
    parts = [_PART_OF.get(spelling(word), "") for word in words]
    if len(set(parts)) == 1:
        return None
    if "" in parts:
        raise ValueError(f"a split is {words[parts.index('')]!r}; expected {', '.join(PARTS)}.")
    return np.array(parts)


def keep(data: Dataset, part: str | None) -> Dataset:
    """Uses one part, or "all". Otherwise checks that no group lies on both sides of the split."""
    if part == "all":
        return data.replace(split=None)
    if part is not None:
        if data.split is None or _PART_OF.get(spelling(part)) not in data.split.tolist():
            raise ValueError(f"it has no split with a part {part!r}.")
        return data.using(data.split == _PART_OF[spelling(part)])
    if data.split is not None:
        trained = data.split == "train"
        if len(both := np.intersect1d(data.groups[trained], data.groups[~trained])):
            warnings.warn(
                f"The split has {len(both):,} groups on both sides, such as {str(both[0])!r}.",
                stacklevel=3,
            )
    return data
