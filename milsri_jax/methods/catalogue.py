"""The methods by name: each one's own settings, and what a search tries for it."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

ONE_SHOT = 1e-6  # a share that rounds up to one shot in any bag
ALL_SHOTS = 10**9  # a `top` that scores any video by its mean

_POOLINGS = (1, 3, ALL_SHOTS)
_DECADES = (0.1, 1e-2, 1e-3, 1e-4, 1e-5, 1.0, 10.0, 100.0)
_SVM = ("kernel", "scaling", "sharpness", "C")
_SELECTION = ("lam", "gamma", "p_pos", "p_neg")


def grid(**axes: Any) -> list[dict[str, Any]]:
    """Every combination of the values, the last name changing fastest.

    Example:
      >>> grid(lam=[0.1, 1], gamma=0)
      [{'lam': 0.1, 'gamma': 0}, {'lam': 1, 'gamma': 0}]
    """
    values = [np.atleast_1d(np.asarray(axis, object)) for axis in axes.values()]
    return [dict(zip(axes, point, strict=True)) for point in itertools.product(*values)]


class Method(NamedTuple):
    title: str
    own: tuple[str, ...] = ()  # the settings of its rule, or of its network
    default: tuple[Mapping[str, Any], ...] = ({},)  # grids that the default search tries
    paper: Mapping[str, Any] = {}  # the grid of the paper's search
    fixed: Mapping[str, Any] = {}  # what makes it this method
    start: Mapping[str, Any] = {}  # its own values for `search="none"`
    cost: float = 1  # multiplies the default search's C, where losses are few or are averaged
    network: bool = False

    @property
    def settings(self) -> tuple[str, ...]:
        """All that have a meaning for it."""
        return (*(("scaling",) if self.network else _SVM), *self.own, "rounds", "top")


def _svm(title: str, own: tuple[str, ...], *grids: Mapping[str, Any], **more: Any) -> Method:
    return Method(title, own, tuple({**axes, "top": _POOLINGS} for axes in grids or [{}]), **more)


METHODS = {
    # Four ways to select, from the paper's to the classical one of a single witness against all
    # negative shots. Their full product would cost twenty times as much, and overfit small sets.
    "milsri": _svm(
        "MIL-SRI",
        _SELECTION,
        {"lam": 0.1, "gamma": 0.1, "p_pos": 0.1, "p_neg": 0.5, "rounds": (2, 3, 1)},
        {"lam": 0.5, "gamma": 1.0, "p_pos": 0.5, "p_neg": 0.5, "rounds": (2, 3)},
        {"lam": 0.8, "gamma": 0.1, "p_pos": 0.1, "p_neg": 1.0, "rounds": (2, 3)},
        {"lam": 0.0, "gamma": 0.0, "p_pos": ONE_SHOT, "p_neg": 1.0, "rounds": (3, 6)},
        paper={"lam": _DECADES, "gamma": _DECADES},
    ),
    "sil": _svm("SIL-SVM", _SELECTION, fixed={"rounds": 1}),
    "sparse_mil": _svm("Sparse MIL", (), fixed={"rounds": 1, "top": ALL_SHOTS}, cost=10),
    "smil": _svm("sMIL", (), fixed={"rounds": 1}, cost=100),
    "topk": _svm(
        "SMIL-TopK",
        ("k",),
        {"k": (0.5, 0.2, 0.8, 1), "rounds": (2, 3)},
        paper={"k": (0.5, 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9)},
    ),
    "mi_svm": _svm("mi-SVM", (), {"rounds": (3, 2, 6, 12)}),
    "witness_svm": _svm("MI-SVM", (), {"rounds": (3, 2, 6, 12)}),
    "proportion_svm": _svm(
        "∝SVM", ("C_p", "proportion"), {"C_p": (10, 1), "proportion": (1, 0.3), "rounds": (2, 3)}
    ),
    "attention": Method(
        "Attention MIL",
        ("hidden", "learning_rate"),
        ({"scaling": ("columns", "norm"), "rounds": (20, 5, 10, 40)},),
        fixed={"top": 1},
        start={"rounds": 20},
        network=True,
    ),
    "lstm": Method(
        "RNN-LSTM",
        ("hidden", "learning_rate"),
        ({"scaling": ("columns", "norm"), "rounds": (10, 2, 5, 20)},),
        fixed={"top": ALL_SHOTS},
        start={"hidden": 1024, "rounds": 10},
        network=True,
    ),
}
