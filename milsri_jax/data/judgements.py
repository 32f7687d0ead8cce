"""Sparse labels of shots: rows of shot, concept and judgement."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from milsri_jax.data import columns, tables
from milsri_jax.data.cells import plain, unescape
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.errors import reading

SKIPPED = 2  # looked at, but not decided: never a negative

_WORDS = {
    1: ("1", "1.0", "+1", "p", "positive", "yes", "true"),
    -1: ("0", "0.0", "n", "negative", "no", "false"),
    SKIPPED: ("-1", "-1.0", "s", "skip", "skipped", ""),
}
_VALUE_OF = {word: value for value, words in _WORDS.items() for word in words}
_COLUMNS = (
    ("shot", "shotid", "id"),
    ("concept", "conceptname", "conceptid", "topic"),
    ("judgement", "judgment", "label", "relevance"),
)


def shot_count(data: Dataset) -> int:
    count = len(data.bags.valid)
    if np.asarray(data.bags.lengths).sum() != count:
        raise ValueError("Shots with padding have no names. Use Bags.from_list or from_packed.")
    return count


def shot_ids(data: Dataset) -> pd.Index:
    """TRECVID's `video_n`, from 1. Where every video is one shot, the video's own id."""
    if shot_count(data) == len(data.ids):
        return pd.Index(data.ids)
    videos = zip(data.ids, np.asarray(data.bags.lengths).tolist(), strict=True)
    return pd.Index([f"{video}_{n}" for video, count in videos for n in range(1, count + 1)])


def shots_in(data: Dataset, *parts: str) -> np.ndarray:
    """`Dataset.in_part` for each shot."""
    return data.in_part(*parts)[np.asarray(data.bags.bag_of_row)]


class Judgements(NamedTuple):
    """Made by `Judgements.read` or `Judgements.from_rows`."""

    shots: pd.Index  # [N]
    concepts: tuple[str, ...]  # [C], sorted
    table: sparse.csc_array  # [N, C] of +1, -1, SKIPPED, and 0 for unjudged

    @classmethod
    def from_rows(cls, shots: Any, concepts: Any, judgements: Any) -> "Judgements":
        """Three columns. A judgement is 1 or P; 0 or N; or -1 or S for a shot that was skipped."""
        frame = pd.DataFrame({"shot": shots, "concept": concepts, "word": judgements}).astype(str)
        frame["value"] = frame["word"].str.lower().map(_VALUE_OF)
        for fault, bad in (
            ("names no shot or no concept", (frame["shot"] == "") | (frame["concept"] == "")),
            ("is not 1, 0 or -1, nor P, N or S", frame["value"].isna()),
        ):
            if bad.any():
                raise ValueError(f"the row {', '.join(frame[bad].iloc[0, :3])!r} {fault}.")
        if frame["word"].isin(["-1", "-1.0"]).any() and not (frame["value"] == -1).any():
            raise ValueError("it has -1, which skips a shot, but no 0. Write 0 for a negative.")

        row, names = pd.factorize(frame["shot"])
        typed, spellings = pd.factorize(frame["concept"], sort=True)
        tidy = spellings.map(plain)
        same, keys = pd.factorize(tidy.str.casefold(), sort=True)
        cells = pd.DataFrame(
            {"row": row, "column": same[typed], "value": frame["value"].to_numpy()}
        )
        cells = cells.drop_duplicates()
        if (twice := cells.duplicated(["row", "column"])).any():
            shot, concept = frame.iloc[twice.idxmax(), :2]
            raise ValueError(f"{shot!r} has two different judgements for {concept!r}.")
        place, shape = (cells["row"], cells["column"]), (len(names), len(keys))
        table = sparse.csc_array((cells["value"], place), shape, dtype=np.int8)
        return cls(names, tuple(tidy[np.unique(same, return_index=True)[1]]), table)

    @classmethod
    def read(cls, path: str | Path) -> "Judgements":
        """A text table of shot, concept and judgement: in that order, or under those names."""
        with reading(Path(path)):
            frame = tables.read_columns(Path(path), _COLUMNS)
            if "split" in columns.roles(tables.sniff(Path(path)).sample[0]):
                raise ValueError(
                    "it has a split column, but a split is of whole videos. Move it to a table of "
                    "video and split, and give that as --video_table."
                )
            return cls.from_rows(frame[0].map(unescape), frame[1].map(unescape), frame[2])

    def on(self, data: Dataset) -> sparse.csc_array:
        """The table with a row for each shot of `data`."""
        ids = shot_ids(data)
        rows = ids.get_indexer(self.shots)
        if len(ids) == len(data.ids) and (rows < 0).any():  # a lone shot is its video's first
            first = (ids + "_1").get_indexer(self.shots)
            rows = np.where(rows < 0, first, rows)
        if (rows < 0).any():
            fault = (
                f"{(rows < 0).sum():,} judged shots, such as {self.shots[rows.argmin()]!r}, are "
                f"not in the data, whose shots have names like {ids[0]!r}."
            )
            if (rows < 0).all():
                raise ValueError(fault)
            warnings.warn(fault, stacklevel=3)
        if len(np.unique(known := rows[rows >= 0])) < len(known):
            raise ValueError("A shot is judged both under its video's id and with `_1` after it.")
        cells = self.table[rows >= 0].tocoo()
        return sparse.csc_array(
            (cells.data, (known[cells.row], cells.col)), (len(ids), cells.shape[1])
        )


def signs_of(table: sparse.csc_array, concept: int, unjudged_negative: bool) -> np.ndarray:
    """One concept's +1, -1, and 0 for no label, [R]."""
    own = slice(*table.indptr[concept : concept + 2])
    signs = np.full(table.shape[0], -unjudged_negative, np.int8)
    signs[table.indices[own]] = np.where(table.data[own] == SKIPPED, 0, table.data[own])
    return signs
