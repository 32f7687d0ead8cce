"""What a table's values say that its columns hold, where the names do not."""

import numpy as np
import pandas as pd

from milsri_jax.data import labels
from milsri_jax.data.cells import is_number

_ENOUGH_ROWS = 10  # in fewer, a pattern may well be chance


def roles(
    frame: pd.DataFrame, known: dict[str, int], free: list[int], dim: int | None
) -> dict[str, int]:
    """Without a header: `label, bag, ...`, `bag, label, ...`, `bag, ..., label` or `bag, ...`.

    Args:
      frame: The table, with the first three and the last of the `free` columns as text.
      known: The roles that are settled.
      free: The columns that may take a role.
      dim: How many of them must be left as features, if that is known.
    """
    found, free = dict(known), list(free)

    def spare() -> bool:
        return len(free) > (1 if dim is None else dim)

    if "bag" not in found:
        if len(free) < 2 or not _may_name_bags(frame[free[0]]):
            return found
        leading, found["bag"] = free[0], free.pop(0)
        if "label" not in found and spare() and _label_leads(frame[leading], frame[free[0]]):
            found["label"], found["bag"] = leading, free.pop(0)
    if spare() and frame[free[0]].is_unique and _is_words(frame[free[0]]):
        found["shot_name"] = free.pop(0)  # as in C4.5
    if "label" in found or not spare():
        return found

    ends = [c for c in dict.fromkeys((free[0], free[-1])) if _may_label(frame[c])]
    ends = [c for c in ends if first_change(frame[c], frame[found["bag"]].to_numpy()) is None]
    options = [c for c in ends if _is_words(frame[c])] or [c for c in ends if _varies(frame[c])]
    # A constant is far more often an unused feature than the label of a file of one class.
    if not options and (dim is not None or "shot_name" in found):
        options = ends[-1:] if "shot_name" in found else ends
    if len(options) > 1:
        raise ValueError(
            f"column {options[0] + 1} or {options[1] + 1} could hold the labels. "
            "Say which with --label_column."
        )
    return found | ({"label": options[0]} if options else {})


def first_change(cells: pd.Series, bag: np.ndarray) -> int | None:
    """The first line whose labels differ from those of its bag's first row."""
    spelled = cells.map({cell: ";".join(sorted(labels.tags(cell))) for cell in cells.unique()})
    changed = spelled != spelled.groupby(bag).transform("first")
    return int(changed.idxmax()) if changed.any() else None


def disguise(values: np.ndarray, bag: np.ndarray, bag_labels: np.ndarray) -> str | None:
    """What a column is, if it is bookkeeping that would leak into the model."""
    if len(values) < _ENOUGH_ROWS or np.any(values[:20] % 1):
        return None
    same_bag = np.diff(bag) == 0
    steps = np.diff(values)[same_bag]
    telling = len(steps) >= _ENOUGH_ROWS
    if steps.any():
        counts = telling and np.min(steps) >= 1 and np.median(steps) == np.min(steps)
        return "a row or frame number" if counts else None
    per_bag = values[np.r_[True, ~same_bag]]
    if repeats_label(per_bag, bag_labels):
        return "a copy of the label"
    return "a second id" if telling and len(np.unique(per_bag)) == len(per_bag) > 3 else None


def doubt(name: str, column: int, looks_like: str) -> ValueError:
    return ValueError(
        f"{name!r} looks like {looks_like}. Pass --ignore_columns {column + 1} to leave it out, or "
        f"--feature_columns {column + 1} to learn from it."
    )


def repeats_label(per_bag: np.ndarray, bag_labels: np.ndarray) -> bool:
    """Whether these [V] values divide the videos just as one of the [V, E] labels does."""
    if len(np.unique(per_bag)) != 2:
        return False
    return any(np.array_equal(own == own[0], per_bag == per_bag[0]) for own in bag_labels.T)


def _label_leads(first: pd.Series, second: pd.Series) -> bool:
    if not _may_name_bags(second):
        return False
    follows = first_change(first, second.to_numpy()) is None
    divides_further = first.nunique() < second.nunique() <= len(second) / 2
    if labels.is_binary(first.unique()):
        return follows or divides_further
    if follows and divides_further:
        raise ValueError(
            "either of its first two columns could name the bags. Say which with --bag_column, "
            "and where the labels are with --label_column."
        )
    return False


def _may_name_bags(cells: pd.Series) -> bool:
    spelled = map(labels.spelling, cells.unique())
    return not any(is_number(cell) and not cell.lstrip("-").isdecimal() for cell in spelled)


def _may_label(cells: pd.Series) -> bool:
    return labels.is_binary(cells.unique()) or _is_words(cells)


def _is_words(cells: pd.Series) -> bool:
    return not any(map(is_number, cells.unique()))


def _varies(cells: pd.Series) -> bool:
    return len(set(map(labels.spelling, cells.unique()))) > 1
