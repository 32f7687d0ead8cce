"""The public multi-instance data sets, from a folder that the user names."""

from pathlib import Path

import numpy as np
import pandas as pd
from absl import flags

import milsri_jax as ms

DATA = flags.DEFINE_string("data", "../shared/data", "The folder of public data sets.")

CLASSIC = {
    "MUSK1": "mil_classic/csv/musk1.csv",
    "MUSK2": "mil_classic/csv/musk2.csv",
    "Fox": "mil_classic/andrews/fox_100x100_matlab.mat",
    "Tiger": "mil_classic/andrews/tiger_100x100_matlab.mat",
    "Elephant": "mil_classic/andrews/elephant_100x100_matlab.mat",
}
_FILES = CLASSIC | {"Newsgroups": "mil_instance_labels/newsgroups/rec_sport_hockey.txt"}
NAMES = (*_FILES, "Birds")

_SPECIES = np.arange(1, 14)


def load_set(folder: Path, name: str) -> ms.Dataset:
    if name == "Birds":
        return _birds(folder / "mil_instance_labels/birds")
    return ms.load(folder / _FILES[name])


def _birds(folder: Path) -> ms.Dataset:
    """Briggs et al.'s bird songs: an event per species. About half the segments have a label."""

    def table(name: str, width: int) -> np.ndarray:
        path = folder / f"hja_birdsong_{name}.txt"
        return pd.read_csv(path, skiprows=1, names=range(width)).to_numpy()

    features, heard, segments = (
        table("features", 39),
        table("bag_labels", 14),
        table("instance_labels", 2),
    )
    order = np.argsort(features[:, 0], kind="stable")
    ids, lengths = np.unique(features[:, 0].astype(int), return_counts=True)
    species = segments[order, 1:]
    return ms.Dataset(
        ms.Bags.from_packed(features[order, 1:], lengths),
        (heard[np.argsort(heard[:, 0]), 1:, None] == _SPECIES).any(1),
        ids=ids,
        events=[f"species_{number}" for number in _SPECIES],
        shot_labels=np.where(species < 0, -1, species == _SPECIES),
    )
