"""Two small tables of the indexing system: shots' text, and which concept implies which."""

from pathlib import Path

import numpy as np
import pandas as pd

from milsri_jax.data import columns, tables
from milsri_jax.data.cells import plain, unescape
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.errors import reading
from milsri_jax.data.judgements import shot_ids


def read_text(path: Path, column: str, data: Dataset) -> list[str]:
    """Each shot's text: that of its own rows and of its video's, together."""
    with reading(path):
        names = ("shot", "shotid", *columns.NAMES["bag"]), (columns.key(column),)
        frame = tables.read_columns(path, names, header_needed=True)
        text = frame[1].groupby(frame[0].map(unescape)).agg(" ".join)
        shots, videos = shot_ids(data), pd.Index(data.ids)[np.asarray(data.bags.bag_of_row)]
        if not (shots.isin(text.index) | videos.isin(text.index)).any():
            raise ValueError(f"it names no shot or video of the scores, such as {shots[0]!r}.")
    own, shared = (text.reindex(ids, fill_value="").to_numpy() for ids in (shots, videos))
    return (own if shots.equals(videos) else own + " " + shared).tolist()


def read_rules(path: Path) -> list[tuple[str, str]]:
    with reading(path):
        frame = tables.read_columns(path, (("concept",), ("implies",))).map(unescape).map(plain)
    return list(zip(frame[0], frame[1], strict=True))
