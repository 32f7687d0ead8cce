"""A scikit-learn classifier over lists of bags. It needs the `sklearn` extra."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import log_expit, softmax

from milsri_jax import extras
from milsri_jax.core.bags import Bags
from milsri_jax.core.rows import power_of_two
from milsri_jax.data.dataset import Dataset
from milsri_jax.pipeline.predictions import Predictions
from milsri_jax.pipeline.training import train

extras.require("sklearn")
from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.utils import multiclass, validation  # noqa: E402

_MAX_FILLED_VALUES = 2**24  # past this, solving outweighs compiling


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class MILClassifier(ClassifierMixin, BaseEstimator):
    """`train` and its `Detector`, where X is a list of [shots, features] arrays.

    The parameters are those of `train` and `Settings`. None leaves one to the method, or to the
    search. More than two classes are learned one against the rest.

    Attributes:
      classes_: The labels, sorted. With two, the second is the one that some shot must show.
      detector_: The `Detector`, with an event for each class that is learned.
    """

    method: str = "milsri"
    search: str = "none"
    folds: int = 5
    seed: int = 0
    kernel: Any = None
    scaling: Any = None
    sharpness: Any = None
    C: Any = None
    lam: Any = None
    gamma: Any = None
    p_pos: Any = None
    p_neg: Any = None
    rounds: Any = None
    top: Any = None
    k: Any = None
    C_p: Any = None
    proportion: Any = None
    hidden: Any = None
    learning_rate: Any = None

    def fit(self, X: Sequence[Any], y: Any, groups: Any = None) -> "MILClassifier":
        """Bags that share one of `groups` stay together in the folds that set the threshold."""
        y = validation.column_or_1d(y)
        multiclass.check_classification_targets(y)
        if len(X) != len(y):
            raise ValueError(f"There are {len(X)} bags, but {len(y)} labels.")
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("The labels have one class; two or more are needed.")
        learned = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        bags = _filled(X)
        video = np.minimum(np.arange(len(bags)), len(y) - 1)
        data = Dataset(
            bags,
            y[video, None] == learned,
            events=learned,
            use=np.arange(len(bags)) < len(y),
            groups=None if groups is None else np.asarray(groups)[video],
        )
        options = {name: value for name, value in self.get_params().items() if value is not None}
        self.detector_, self.n_features_in_ = train(data, **options), bags.dim
        return self

    def decision_function(self, X: Sequence[Any]) -> np.ndarray:
        """Log odds: [V] with two classes, or else [V, classes]."""
        log_odds = self._predict(X).log_odds[: len(X)]
        return log_odds[:, 0] if len(self.classes_) == 2 else log_odds

    def predict_proba(self, X: Sequence[Any]) -> np.ndarray:
        odds = self.decision_function(X)
        return softmax(log_expit(np.c_[-odds, odds] if odds.ndim == 1 else odds), 1)

    def predict(self, X: Sequence[Any]) -> np.ndarray:
        odds = self.decision_function(X)
        return self.classes_[(odds > 0).astype(int) if odds.ndim == 1 else odds.argmax(1)]

    def shot_scores(self, X: Sequence[Any]) -> list[np.ndarray]:
        """Each bag's, [shots] with two classes, or else [shots, classes]."""
        scores = self._predict(X).shot_scores
        scores = scores[:, 0] if len(self.classes_) == 2 else scores
        return np.split(scores, np.cumsum([len(bag) for bag in X]))[:-1]

    def _predict(self, X: Sequence[Any]) -> Predictions:
        validation.check_is_fitted(self)
        return self.detector_.predict(_filled(X))


def _filled(X: Sequence[Any]) -> Bags:
    """The bags, then fillers that round every size up, so that all splits share a compilation."""
    arrays = list(X)
    if not arrays or any(np.ndim(bag) != 2 for bag in arrays):
        return Bags.from_list(arrays)  # which says what is wrong
    rows, dim = sum(map(len, arrays)), np.shape(arrays[0])[1]
    if rows * dim > _MAX_FILLED_VALUES:
        return Bags.from_list(arrays)
    fillers = power_of_two(len(arrays) + 1) - len(arrays)
    spare = np.zeros((power_of_two(rows + fillers) - rows, dim), np.asarray(arrays[0]).dtype)
    bags = Bags.from_list([*arrays, *np.array_split(spare, fillers)])
    return dataclasses.replace(bags, max_span=len(bags.valid))
