import numpy as np
import pytest

import milsri_jax as ms


@pytest.fixture(scope="session")
def as_scores():
    """Makes scores from each concept's list. Every shot is its own video, named by its number."""

    def make(**lists):
        values = np.float32(list(lists.values())).T
        return ms.Dataset(ms.Bags.from_packed(values, [1] * len(values)), feature_names=lists)

    return make
