"""A division of videos into training, validation and test, as people spell it."""

import warnings
from collections.abc import Iterable

import numpy as np

from milsri_jax.data.cells import is_number
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.labels import spelling

PARTS = ("train", "validation", "test")

_PART_OF = {part: part for part in PARTS} | {"training": "train", "testing": "test"}
_PART_OF |= dict.fromkeys(("val", "valid", "dev"), "validation")


def part_of(word: str) -> str | None:
    return _PART_OF.get(spelling(word))


def read(words: Iterable[str]) -> np.ndarray | None:
    """None where they divide nothing: they are all one part, or are numbers of folds."""
    words = [str(word) for word in words]
    parts = {word: part_of(word) or spelling(word) for word in dict.fromkeys(words)}
    if len(set(parts.values())) == 1 or all(map(is_number, filter(None, parts))):
        return None
    for word in (word for word, part in parts.items() if part not in PARTS):
        raise ValueError(
            f"a split is {word!r}; expected {', '.join(PARTS)}. Mend it, or pass --split all."
        )
    return np.array([parts[word] for word in words])


def settle(data: Dataset, part: str | None) -> Dataset:
    """From the words that a reader found to parts: all of them, one `part`, or "all" as one."""
    split = None if part == "all" or data.split is None else read(data.split)
    data = data.replace(split=split)
    if part is not None and part != "all":
        wanted = part_of(part)
        if split is None or wanted not in split.tolist():
            raise ValueError(f"it has no split with a part {part!r}.")
        if not data.events:
            raise ValueError("--split needs labels. Give them with --labels.")
        data = data.using(split == wanted)
        return data if wanted == "train" else unseen(data)
    if split is not None:
        trained = split == "train"
        if len(both := np.intersect1d(data.groups[trained], data.groups[~trained])):
            warnings.warn(
                f"The split has {len(both):,} groups on both sides, such as {str(both[0])!r}.",
                stacklevel=3,
            )
    return data


def unseen(data: Dataset, by_group: bool = False) -> Dataset:
    """The videos that are fit to test on."""
    seen, labelled = data.seen_by_encoder, data.use.any(1)
    if by_group:
        seen = np.isin(data.groups, data.groups[seen])
    if count := np.sum(seen & labelled):
        if count == labelled.sum():
            raise ValueError(
                "Nothing is left to test: the encoder was fitted on each of these videos, or on "
                "another of its group. Extract into a new folder with --labels, which spares some."
            )
        mates = "" if np.array_equal(seen, data.seen_by_encoder) else ", or on their groups"
        warnings.warn(
            f"{count:,} videos are not tested, as the encoder was fitted on them{mates}.",
            stacklevel=3,
        )
    return data.using(~seen)
