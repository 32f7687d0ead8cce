"""Other SVM solvers, and MIL-SRI as a NumPy loop around any of them."""

import importlib.util
import os
import warnings
from typing import Any

import numpy as np
from absl import flags

Model = tuple[np.ndarray, float]

_MODULES = {"Snap ML": "snapml", "ReHLine": "rehline", "LinearSVC": "sklearn"}
_PEERS = flags.DEFINE_list("peers", list(_MODULES), "Which peers to time, where installed.")
flags.register_validator("peers", set(_MODULES).issuperset, f"choose among {', '.join(_MODULES)}")


def installed() -> list[str]:
    return [name for name in _PEERS.value if importlib.util.find_spec(_MODULES[name])]


def solve(peer: str, x: np.ndarray, y: np.ndarray) -> Model:
    """A hinge SVM with C = 1, at the peer's default tolerance and on all the cores it can use."""
    if peer == "Snap ML":
        from snapml import SupportVectorMachine

        svm = SupportVectorMachine(regularizer=1.0, fit_intercept=True, n_jobs=os.cpu_count())
    elif peer == "ReHLine":
        from rehline import plq_Ridge_Classifier

        svm = plq_Ridge_Classifier(loss={"name": "svm"}, C=1.0)
    else:
        from sklearn.svm import LinearSVC

        svm = LinearSVC(C=1.0, loss="hinge", random_state=0)
    with warnings.catch_warnings(action="ignore"):  # the objective shows who converged
        svm.fit(x, y)
    return np.ravel(svm.coef_).astype(np.float32), float(np.ravel(svm.intercept_)[0])


def solve_with_margins(x: np.ndarray, y: np.ndarray, cost: Any, margins: Any) -> Model:
    """ReHLine, with a constant column for the bias."""
    from rehline import ReHLine_solver

    wide = np.column_stack([x, np.ones(len(x))])
    solved = ReHLine_solver(wide, (-cost * y)[None], (cost * margins)[None], verbose=0).beta
    return solved[:-1].astype(np.float32), float(solved[-1])


def objective(x: np.ndarray, y: np.ndarray, w: Any, b: Any) -> float:
    w = np.asarray(w)
    hinge = np.maximum(1 - y * (x @ w + float(b)), 0)
    return float(np.sum(w**2, dtype=float) / 2 + hinge.sum(dtype=float))


class Loop:
    """The paper's algorithm and stopping rule. It remembers its solves, and never repeats one."""

    def __init__(self, peer: str, x: np.ndarray, lengths: np.ndarray, positive: np.ndarray) -> None:
        self._peer, self._x = peer, x
        self._buffer = np.ones_like(x)  # so that the peer never waits for fresh memory
        self._bag = np.repeat(np.arange(len(lengths)), lengths)
        self._y = np.where(positive, 1, -1).astype(np.float32)[self._bag]
        self._rank = np.arange(len(x)) - (np.cumsum(lengths) - lengths)[self._bag] + 1
        self._quota = np.ceil(np.where(positive, 0.1, 0.5) * lengths - 1e-9)[self._bag]
        self._solved: dict[bytes, tuple[Model, np.ndarray, np.ndarray]] = {}

    @property
    def solves(self) -> int:
        return len(self._solved)

    def fit(self, lam: float = 0.1, gamma: float = 0.1) -> Model:
        threshold = lam + gamma / (np.sqrt(self._rank) + np.sqrt(self._rank - 1))
        selected = np.ones(len(self._x), bool)
        for _ in range(50):
            model, order, ascending = self._solve(selected)
            count = selected.sum()
            selected[order] = (self._rank <= self._quota) | (ascending < threshold)
            if abs(selected.sum() - count) < min(100, np.ceil(len(selected) / 200)):
                break
        return model

    def _solve(self, selected: np.ndarray) -> tuple[Model, np.ndarray, np.ndarray]:
        key = selected.tobytes()
        if key not in self._solved:
            x, rows = self._x, np.flatnonzero(selected)
            if len(rows) < len(x):  # Snap ML takes no weights
                x = np.take(x, rows, 0, self._buffer[: len(rows)], mode="clip")
            w, b = solve(self._peer, x, self._y[rows])
            losses = np.maximum(1 - self._y * (self._x @ w + b), 0)
            order = np.lexsort((losses, self._bag))
            self._solved[key] = (w, b), order, losses[order]
        return self._solved[key]
