"""Reads text with a row per shot: CSV and its relatives, C4.5, and the Newsgroups layout."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from milsri_jax.core.bags import Bags
from milsri_jax.data import columns, labels, tables
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.packed import gather_bags

_DESCRIBED_COLUMN = re.compile(r"[%#]\s*column\s*(\d+)\s*:\s*(.+)", re.IGNORECASE)


def read(
    path: Path,
    bag_column: str | int | None = None,
    label_column: str | int | None = None,
    ignore_columns: Sequence[str | int] = (),
    feature_columns: Sequence[str | int] = (),
) -> Dataset:
    """Columns go by name, or by number from 1. Where they are not given, they are inferred."""
    table = tables.sniff(path)
    header = _has_header(table.sample)
    names = table.sample[0] if header else _described_names(table)
    roles = columns.roles(names)
    for role, column in (("bag", bag_column), ("label", label_column)):
        if column is not None:
            roles[role] = columns.position(names, column)
    vouched = {columns.position(names, column) for column in feature_columns}
    ignored = {columns.position(names, column) for column in ignore_columns}
    roles = {role: c for role, c in roles.items() if c not in vouched | ignored}
    ignored |= {c for c, name in enumerate(names) if columns.is_known(name)} - vouched
    ignored |= {c for c in range(len(names)) if not any(r[c:] and r[c] for r in table.sample)}

    undecided = [c for c in range(len(names)) if c not in ignored | vouched]
    guessable = [] if header else [*undecided[:2], *undecided[-1:]]
    frame = table.read(header, {*roles.values(), *guessable})
    if not header:
        roles |= _guess_roles(frame, roles, undecided)
    if "bag" not in roles:
        raise ValueError("no column names the bags. Say which does with --bag_column.")
    if (frame[roles["bag"]] == "").any():
        raise ValueError(f"line {(frame[roles['bag']] == '').idxmax()} names no bag.")

    bag, ids = pd.factorize(frame[roles["bag"]].map(tables.unescape))
    order, lengths = gather_bags(bag)
    frame, bag, ids = frame.iloc[order], bag[order], list(ids)
    kept = [c for c in range(len(names)) if c not in ignored and c not in roles.values()]
    if not kept:
        raise ValueError("it has no feature columns.")
    features = _numbers(frame, kept, names)

    def per_bag(role: str) -> list[str]:
        if (line := _first_change(frame[roles[role]], bag)) is not None:
            raise ValueError(
                f"line {line} gives bag {frame[roles['bag']][line]!r} a second {role}, "
                f"{frame[roles[role]][line]!r}. If {names[roles[role]]!r} is about single shots, "
                "pass it to --ignore_columns, and the bags' labels to --labels."
            )
        return frame[roles[role]].iloc[np.cumsum(lengths) - 1].tolist()

    extras: dict[str, object] = {}
    label_values = None
    if "label" in roles and not frame[roles["label"]].isin(["", "?"]).all():
        label_values, extras["events"] = labels.from_cells(per_bag("label"), ids)
        if "shot_label" in roles and label_values.shape[1] == 1:
            truth = frame[roles["shot_label"]]
            extras["shot_labels"] = np.where(truth.isin(["", "?"]), -1, labels.is_yes(truth))
    if "group" in roles:
        extras["groups"] = [g or video for g, video in zip(per_bag("group"), ids, strict=True)]
    if "start" in roles and "end" in roles:
        extras["shot_times"] = _numbers(frame, [roles["start"], roles["end"]], names)
    if header:
        extras["feature_names"] = [names[c] for c in kept]
    for c, values in zip(kept, features.T, strict=True):
        if c not in vouched and (disguise := _disguise(values, bag, label_values)):
            raise ValueError(
                f"{names[c]!r} looks like {disguise}, not a feature. Pass --ignore_columns {c + 1} to "
                f"leave it out, or --feature_columns {c + 1} to keep it."
            )
    return Dataset(Bags.from_packed(features, lengths, names=ids), label_values, ids=ids, **extras)


def _has_header(sample: list[list[str]]) -> bool:
    first, second = sample[0], sample[min(1, len(sample) - 1)]
    words = sum(
        bool(a) and not tables.is_number(a) and tables.is_number(b)
        for a, b in zip(first, second, strict=False)
    )
    # One word among numbers is more likely a damaged value than a header.
    return bool(columns.roles(first)) or words > sum(map(tables.is_number, first))


def _described_names(table: tables.Table) -> list[str]:
    """Names from comments such as "% Column1: Bag ID", or else "column 1" and so on."""
    matches = filter(None, map(_DESCRIBED_COLUMN.match, table.preamble))
    described = {int(match[1]): match[2] for match in matches}
    return [described.get(c, f"column {c}") for c in range(1, len(table.sample[0]) + 1)]


def _guess_roles(frame: pd.DataFrame, known: dict[str, int], free: list[int]) -> dict[str, int]:
    """Without a header: `label, bag, ...`, `bag, label, ...`, `bag, ..., label` or `bag, ...`."""
    free = [c for c in free if c not in known.values()]
    if len(free) < 2 - ("bag" in known):
        return {}

    def words(column: int) -> bool:
        return not any(map(tables.is_number, frame[column].unique()))

    def labels_of(column: int, bag: int) -> bool:
        if not pd.api.types.is_string_dtype(frame[column]):
            return False
        plausible = labels.is_binary(frame[column].unique()) or words(column)
        return plausible and _first_change(frame[column], frame[bag].to_numpy()) is None

    def names_bags(column: int) -> bool:
        cells = map(labels.spelling, frame[column].unique())
        return not any(tables.is_number(cell) and "." in cell for cell in cells)

    roles = dict(known)
    if "bag" not in roles:
        first, second = free[:2]
        leads = labels.is_binary(frame[first].unique()) and labels_of(first, second)
        roles["bag"] = second if "label" not in roles and leads and names_bags(second) else first
        if not names_bags(roles["bag"]):
            return {}
    rest = [c for c in free if c != roles["bag"]]
    if pd.api.types.is_string_dtype(frame[rest[0]]) and frame[rest[0]].is_unique and words(rest[0]):
        roles["shot_name"] = rest.pop(0)  # as in C4.5
    if "label" not in roles:
        options = [c for c in dict.fromkeys(rest[:1] + rest[-1:]) if labels_of(c, roles["bag"])]
        # A constant last column is far more often an unused feature than a file of one class.
        options = [c for c in options if frame[c].nunique() > 1 or c <= 1 or "shot_name" in roles]
        roles |= {"label": options[0]} if options else {}
    return roles


def _first_change(cells: pd.Series, bag: np.ndarray) -> int | None:
    """The first line whose cell differs from that of its bag's first row."""
    spelled = cells.map({cell: labels.spelling(cell) for cell in cells.unique()})
    changed = spelled != spelled.groupby(bag).transform("first")
    return int(changed.idxmax()) if changed.any() else None


def _numbers(frame: pd.DataFrame, wanted: list[int], names: list[str]) -> np.ndarray:
    part = frame[wanted]
    for column in part.select_dtypes(exclude=["number", "bool"]):
        cells = part[column].astype(str).str.strip()
        # With a decimal comma elsewhere, pandas left the columns that were read as text alone.
        part[column] = pd.to_numeric(cells.str.replace(",", ".", n=1), errors="coerce")
    values = part.to_numpy(np.float64)
    if not np.isfinite(values).all():
        row, place = np.argwhere(~np.isfinite(values))[0]
        cell = frame[wanted[place]].iloc[row]
        found = "is empty" if pd.isna(cell) or cell == "" else f"is {str(cell)!r}"
        raise ValueError(
            f"on line {frame.index[row]}, {names[wanted[place]]!r} {found}; expected a finite "
            f"number. Mend the value, or pass --ignore_columns {wanted[place] + 1}."
        )
    return values


def _disguise(values: np.ndarray, bag: np.ndarray, bag_labels: np.ndarray | None) -> str | None:
    """What a column is, if it is bookkeeping that would leak into the model."""
    if np.any(values[:20] % 1):
        return None
    steps = np.diff(values)[np.diff(bag) == 0]
    if len(steps) >= 10 and np.all(steps >= 1) and np.median(steps) == np.min(steps):
        return "a row or frame number"
    if bag_labels is not None and len(steps) >= 10 and not steps.any():
        positive = bag_labels[bag, 0]
        if np.ptp(values) and np.all((values > 0) == positive) and len(np.unique(values)) == 2:
            return "a copy of the label"
    return None
