"""Reads the `.mat` layouts that multi-instance data sets come in."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse

from milsri_jax.core import checks
from milsri_jax.core.bags import Bags
from milsri_jax.data import labels, memory
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.row_groups import from_rows


def read(path: Path) -> Dataset:
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            found = {k: v for k, v in scipy.io.loadmat(path).items() if not k.startswith("__")}
    except NotImplementedError:
        raise ValueError("it is a MATLAB 7.3 file. Save it again with `save -v7`.") from None
    except Exception as error:  # SciPy raises many kinds for a broken file
        raise ValueError(f"it is damaged, or not a MATLAB file ({error}).") from None
    if {"features", "bag_ids"} <= found.keys():
        return _andrews(found)
    if "bags" in found and found["bags"].dtype == object:
        return _miml(found)
    for value in found.values():
        if isinstance(value, scipy.io.matlab.MatlabOpaque):
            raise ValueError(
                "it holds a MATLAB object, which only MATLAB can open. There, save `features`, "
                "`bag_ids` and `labels` as plain arrays."
            )
        if {"data", "nlab", "ident"} <= set(value.dtype.names or ()):
            return _prtools(value[0, 0])
        if value.dtype == object and value.shape[1:] == (2,):
            return _cells(value)
    raise ValueError(
        "it needs the variables `features`, `bag_ids` and `labels`, or `bags` and `targets`, but "
        f"holds {', '.join(found) or 'none'}."
    )


def _dense(value: Any) -> np.ndarray:
    if not scipy.sparse.issparse(value):
        return value
    memory.require(12.0 * value.shape[0] * value.shape[1])
    return value.toarray()


def _andrews(found: dict[str, Any]) -> Dataset:
    bag_ids = _dense(found["bag_ids"]).ravel()
    checks.finite("bag_ids", bag_ids)
    numbers, bag = np.unique(bag_ids, return_inverse=True)
    signs = _dense(found["labels"]).ravel() if "labels" in found else None
    return from_rows(_dense(found["features"]), bag, [f"{n:.15g}" for n in numbers], signs)


def _prtools(dataset: Any) -> Dataset:
    """Tax and Cheplygina's collection. `nlab` counts from 1 in the list of class names."""
    if "milbag" not in (dataset["ident"].dtype.names or ()):
        raise ValueError("its PRTools data set has no `milbag` identifiers.")
    names = dataset["ident"][0, 0]["milbag"].ravel()
    bag, ids = pd.factorize(
        np.array([n.strip() if isinstance(n, str) else f"{n:.15g}" for n in names])
    )
    classes = dataset["lablist"]
    classes = np.ravel(classes[0, 0] if classes.dtype == object else classes).astype(str)
    signs = labels.of_shots([name.strip() for name in classes])
    number = dataset["nlab"][:, 0].astype(int)
    if signs.min() < 0 or not np.isin(number, range(1, len(signs) + 1)).all():
        raise ValueError(
            f"its classes are {', '.join(classes[:5])}; expected positive and negative."
        )
    return from_rows(_dense(dataset["data"]), bag, list(ids), signs[number - 1])


def _cells(cells: np.ndarray) -> Dataset:
    """A row for each bag: its matrix and its label. The matrix often ends in a column of labels."""
    bags, signs = (
        [_dense(bag) for bag in cells[:, 0]],
        np.concatenate([*map(np.ravel, cells[:, 1])]),
    )
    checks.shape("labels", signs, (len(bags),))
    checks.finite("labels", signs)
    data = Dataset(Bags.from_list(bags), signs)
    last = np.concatenate([bag[:, -1] for bag in bags])
    highest = np.maximum.reduceat(last, np.asarray(data.bags.starts))
    if np.isin(last, (-1, 0, 1)).all() and np.array_equal(highest > 0, signs > 0):
        return data.replace(bags=Bags.from_list([bag[:, :-1] for bag in bags]))
    return data


def _miml(found: dict[str, Any]) -> Dataset:
    """Zhou and Zhang's: a cell for each bag, and `targets` [E, V]."""
    bags, targets = Bags.from_list([*map(_dense, found["bags"].ravel())]), found.get("targets")
    if targets is None:
        return Dataset(bags)
    names = found.get("class_name")
    events = None if names is None else ["".join(np.ravel(n)).strip() for n in names.ravel()]
    targets = _dense(targets)
    return Dataset(bags, targets.T if targets.shape[1] == len(bags) else targets, events=events)
