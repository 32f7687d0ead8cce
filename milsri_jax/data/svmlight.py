"""Reads Andrews' `.svm` files, whose lines are `instance:bag:label index:value ...`."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from milsri_jax.data import memory
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.row_groups import from_rows

_START = re.compile(r"\d+:([^\s:]+):([+-]?\d+)\.?0*(?:\s|$)")


def read(path: Path, feature_names: Sequence[str] | None = None) -> Dataset:
    """Features are named by their indices. Zeros are left out, so a model's names settle which."""
    bags: list[str] = []
    signs, pairs = [], []
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            line = line.partition("#")[0].strip()
            if not (start := _START.match(line)):
                if line and (bags or re.match(r"\S+\s+\d+:", line)):  # above the data is a title
                    raise ValueError(f"line {number} does not begin with instance:bag:label.")
                continue
            bags.append(start[1])
            signs.append(int(start[2]))
            pairs.append(_pairs(line[start.end() :], number))
    if not any(map(len, pairs)):
        raise ValueError("it has no lines of instance:bag:label index:value ...")
    indices, values = np.concatenate(pairs).T
    first, last = min(1, int(indices.min())), int(indices.max())
    if feature_names and all(name.isdecimal() for name in feature_names):
        first, last = min(first, int(feature_names[0])), max(last, int(feature_names[-1]))
    memory.require(16.0 * len(bags) * (last + 1), "Keep fewer features.")
    features = np.zeros((len(bags), last + 1 - first))
    features[np.repeat(range(len(pairs)), [*map(len, pairs)]), indices.astype(int) - first] = values
    bag, ids = pd.factorize(np.array(bags))
    data = from_rows(features, bag, ids.tolist(), np.array(signs))
    return data.replace(feature_names=range(first, last + 1))


def _pairs(text: str, number: int) -> np.ndarray:
    try:
        pairs = np.array([item.split(":") for item in text.split()], float).reshape(-1, 2)
        if text.count(":") == len(pairs) and ((pairs[:, 0] >= 0) & (pairs[:, 0] % 1 == 0)).all():
            return pairs
    except ValueError:
        pass
    raise ValueError(f"line {number} has something other than index:value.")
