"""Gathers rows that each name their bag."""

from typing import Any

import numpy as np

from milsri_jax.core import checks
from milsri_jax.core.bags import Bags
from milsri_jax.data.dataset import Dataset


def gather_bags(bag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows of bags numbered from 0: the order that puts each bag's together, and lengths."""
    return np.argsort(bag, kind="stable"), np.bincount(bag)


def from_rows(features: np.ndarray, bag: np.ndarray, ids: list[str], signs: Any) -> Dataset:
    """Rows [R, D] in any order, by `bag` [R] from 0. A bag is positive if any of its `signs` is."""
    checks.shape("bag_ids", bag, features.shape[:1])
    order, lengths = gather_bags(bag)
    bags = Bags.from_packed(features[order], lengths, names=ids)
    if signs is None:
        return Dataset(bags, ids=ids)
    checks.shape("labels", signs, bag.shape)
    checks.finite("labels", signs)
    return Dataset(bags, np.maximum.reduceat(signs[order], np.asarray(bags.starts)), ids=ids)
