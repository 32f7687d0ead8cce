"""Reads the `.mat` layout of Andrews, Tsochantaridis and Hofmann's data sets."""

import warnings
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

from milsri_jax.core import checks
from milsri_jax.core.bags import Bags
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.packed import gather_bags


def read(path: Path) -> Dataset:
    """`features` [R, D], `bag_ids` [R] and, optionally, `labels` [R]; dense or sparse."""
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            found = {k: v for k, v in scipy.io.loadmat(path).items() if not k.startswith("__")}
    except NotImplementedError:
        raise ValueError("it is a MATLAB 7.3 file. Save it again with `save -v7`.") from None
    except Exception as error:  # SciPy raises many kinds for a broken file
        raise ValueError(f"it is damaged, or not a MATLAB file ({error}).") from None
    if not {"features", "bag_ids"} <= set(found):
        raise ValueError(
            "it needs the variables `features`, `bag_ids` and `labels`, but holds "
            f"{', '.join(found) or 'none'}."
        )
    dense = {k: v.toarray() if scipy.sparse.issparse(v) else v for k, v in found.items()}
    features, bag_ids = dense["features"], dense["bag_ids"].ravel()
    checks.shape("bag_ids", bag_ids, features.shape[:1])
    checks.finite("bag_ids", bag_ids)
    numbers, bag = np.unique(bag_ids, return_inverse=True)
    order, lengths = gather_bags(bag)
    ids = [f"{number:.15g}" for number in numbers]
    labels = None
    if "labels" in dense:
        checks.shape("labels", dense["labels"].ravel(), bag_ids.shape)
        checks.finite("labels", dense["labels"].ravel())
        labels = np.maximum.reduceat(dense["labels"].ravel()[order], np.cumsum(lengths) - lengths)
    return Dataset(Bags.from_packed(features[order], lengths, names=ids), labels, ids=ids)
