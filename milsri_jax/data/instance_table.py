"""Reads text with a row per shot: CSV and its relatives, C4.5, and the Newsgroups layout."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from milsri_jax.core.bags import Bags
from milsri_jax.core.features import storage_dtype
from milsri_jax.data import columns, guessing, headers, labels, tables
from milsri_jax.data.cells import is_number, plain, unescape
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.row_groups import gather_bags

_SUMMARY_ROWS = ("total", "totals", "grandtotal", "sum", "mean", "average")


def read(
    table: tables.AnyTable,
    relabel: Callable[[Dataset], Dataset] | None,
    dim: int | None,
    /,
    *,
    bag_column: str | int | None = None,
    label_column: str | int | Sequence[str | int] | None = None,
    ignore_columns: Sequence[str | int] = (),
    feature_columns: Sequence[str | int] = (),
) -> Dataset:
    """Columns go by name, or by number from 1. Where they are not given, they are inferred.

    Several label columns hold yes or no for an event each.

    `relabel` replaces the file's own labels, and `dim` is the number of features to expect.
    """
    header, named = headers.detect(table.sample)
    names = headers.names(table, named)
    vouched = {columns.position(names, column) for column in feature_columns}
    ignored = {columns.position(names, column) for column in ignore_columns}
    chosen = {} if bag_column is None else {"bag": columns.position(names, bag_column)}
    labelled = _label_columns(names, label_column)
    chosen |= {"label": labelled[0]} if labelled else {}
    settled = vouched | ignored | {*chosen.values(), *labelled}
    roles = columns.roles(["" if c in settled else name for c, name in enumerate(names)]) | chosen
    settled |= set(roles.values())
    known = {c for c, name in enumerate(names) if columns.is_known(name)} - settled
    free = [c for c in range(table.width) if c not in settled | known]

    filled = [c for c in free if any(any(row[c : c + 1]) for row in table.sample[header:])]
    guessable = [] if named else [*filled[:3], *filled[-1:]]
    text = {*roles.values(), *guessable, *labelled}
    decimal = table.decimal_mark(header, {c for r, c in roles.items() if r not in ("start", "end")})
    frame = table.read(header, text, decimal)
    free = [c for c in free if c in filled or frame[c].notna().any()]
    stated = set(roles)
    if not named:
        roles = guessing.roles(frame, roles, filled, None if dim is None else dim - len(vouched))
    labelled = labelled or [c for role, c in roles.items() if role == "label"]
    kept = sorted(vouched.union(free).difference(roles.values()))

    bag, ids = _bags(frame, roles, names, "bag" in chosen)
    if not kept:
        raise ValueError("it has no feature columns.")
    order, lengths = gather_bags(bag)
    if np.any(np.diff(bag) < 0):
        frame, bag = frame.iloc[order], bag[order]
    features = tables.numbers(frame, kept, names, decimal, dtype=storage_dtype(np.float64))
    data = Dataset(
        Bags.from_packed(features, lengths, names=ids),
        ids=ids,
        feature_names=[names[c] for c in kept] if named else None,
        other_columns={names[c]: "ignored" for c in sorted(set(range(table.width)) - set(kept))}
        | {names[c]: role for role, c in roles.items()}
        | {names[c]: "label" for c in labelled},
        **_annotations(frame, roles, names, bag, ids, decimal, [] if relabel else labelled),
    )
    data = data if relabel is None else relabel(data)
    if dim == len(kept):  # a model has learned from just these columns
        return data

    doubts = {c: "a measurement" for c in known if _is_measurement(frame[c], names[c])}
    for c, values in zip(kept, features.T, strict=True):
        if frame[c].dtype.kind in "iu":  # float32 would blur a large id or time stamp
            values = frame[c].to_numpy()
        if c not in vouched and (disguise := guessing.disguise(values, bag, data.labels)):
            doubts[c] = disguise
    if relabel and "label" in roles.keys() - stated and _may_be_feature(frame, roles, data):
        doubts[roles["label"]] = "either other labels or a feature"
    for c, doubt in doubts.items():
        raise guessing.doubt(names[c], c, doubt)
    return data


def _label_columns(names: list[str], given: Any) -> list[int]:
    if given is None:
        return []
    if isinstance(given, str) and given not in names:
        given = given.split(",")
    return [
        columns.position(names, c) for c in ([given] if isinstance(given, str | int) else given)
    ]


def _bags(
    frame: pd.DataFrame, roles: dict[str, int], names: list[str], chosen: bool
) -> tuple[np.ndarray, list[str]]:
    """Each row's bag, numbered in order of appearance, and the bags' ids."""
    if "bag" not in roles:
        raise ValueError("no column names the bags. Say which does with --bag_column.")
    cells, name = frame[roles["bag"]], names[roles["bag"]]
    cells = cells.map({cell: unescape(cell) for cell in cells.unique()})
    if (cells == "").any():
        raise ValueError(f"line {(cells == '').idxmax()} names no bag in {name!r}.")
    bag, ids = pd.factorize(cells.map({cell: plain(cell) for cell in cells.unique()}))
    if not chosen and columns.key(name) == "id" and len(ids) == len(bag) > 1:
        raise ValueError(f"{name!r} differs on every row. Say what names bags with --bag_column.")
    if columns.key(ids[-1]) in _SUMMARY_ROWS and np.sum(bag == bag[-1]) == 1:
        raise ValueError(f"line {cells.index[-1]} is a {ids[-1]!r} row, not a shot. Delete it.")
    return bag, cells.groupby(bag).first().tolist()


def _annotations(
    frame: pd.DataFrame,
    roles: dict[str, int],
    names: list[str],
    bag: np.ndarray,
    ids: list[str],
    decimal: str,
    labelled: list[int],
) -> dict[str, Any]:
    """The arguments of `Dataset` that the columns with a role give."""

    def per_bag(role: str, column: int) -> list[str]:
        cells = frame[column]
        if (line := guessing.first_change(cells, bag)) is not None:
            raise ValueError(
                f"line {line} gives bag {frame[roles['bag']][line]!r} a second {role}, "
                f"{cells[line]!r}. If {names[column]!r} is about single shots, pass it to "
                "--ignore_columns, and the bags' labels to --labels."
            )
        return cells.groupby(bag).first().tolist()

    found: dict[str, Any] = {}
    if not all(labels.all_missing(frame[c].unique()) for c in labelled):
        each = [labels.from_tags([*map(labels.tags, per_bag("label", c))], ids) for c in labelled]
        found["labels"], found["events"] = each[0]
        if len(labelled) > 1:
            for c in (c for c in labelled if not labels.is_binary(frame[c].unique())):
                raise ValueError(
                    f"{names[c]!r} is one of several label columns, but not yes or no."
                )
            found["labels"] = np.hstack([values for values, _ in each])
            found["events"] = [unescape(names[c]) for c in labelled]
        if "shot_label" in roles and len(found["events"]) == 1:
            found["shot_labels"] = labels.of_shots(frame[roles["shot_label"]])
    if "group" in roles:
        groups = zip(per_bag("group", roles["group"]), ids, strict=True)
        found["groups"] = [labels.spelling(group) or video for group, video in groups]
    if "split" in roles and not all(map(is_number, frame[roles["split"]].unique())):
        found["split"] = per_bag("split", roles["split"])
    if "start" in roles and "end" in roles:
        found["shot_times"] = tables.numbers(frame, [roles["start"], roles["end"]], names, decimal)
    return found


def _is_measurement(cells: pd.Series, name: str) -> bool:
    """Whether a column with a bookkeeper's name holds fractions, as no id or label does."""
    fractions = pd.api.types.is_float_dtype(cells) and (cells.dropna() % 1).any()
    return bool(fractions) and columns.key(name) not in columns.TIMES


def _may_be_feature(frame: pd.DataFrame, roles: dict[str, int], data: Dataset) -> bool:
    """Whether the column that was taken for labels is a number that `data`'s labels do not bear."""
    cells = frame[roles["label"]].iloc[np.asarray(data.bags.starts)]
    if roles["label"] < roles["bag"] or cells.str.endswith(".").all():  # the latter is C4.5
        return False
    repeats = guessing.repeats_label(labels.of_shots(cells), data.labels)
    return all(map(is_number, cells)) and not repeats
