"""The settings of a detector, and the sets of them that a search tries."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from milsri_jax.core import checks

KERNELS = ("linear", "rbf", "rbf_fourier", "intersection", "chi2")
SCALINGS = ("norm", "columns", "none")
SEARCHES = ("default", "paper", "none")
METHODS = ("milsri", "sil")
ONE_SHOT = 1e-6  # a share that rounds up to one shot in any bag
ALL_SHOTS = 10**9  # a `top` that scores any video by its mean

_MAX_RBF_ROWS = 20_000
_PAPER_DECADES = (0.1, 1e-2, 1e-3, 1e-4, 1e-5, 1.0, 10.0, 100.0)


@dataclasses.dataclass(frozen=True)
class Settings:
    """Everything that a search can choose. The defaults are the paper's, on scaled features."""

    kernel: str = "linear"
    scaling: str = "norm"
    sharpness: float = 1.0  # the RBF is exp(-sharpness * distance^2 / its mean)
    C: float = 1.0
    lam: float = 0.1
    gamma: float = 0.1
    p_pos: float = 0.1
    p_neg: float = 0.5
    rounds: int | None = None  # None stops by the paper's rule
    top: int = 1  # a video scores the mean of this many best shots; "all" means ALL_SHOTS

    def __post_init__(self) -> None:
        if str(self.top) == "all":
            object.__setattr__(self, "top", ALL_SHOTS)
        for name, options in (("kernel", KERNELS), ("scaling", SCALINGS)):
            one_of(name, getattr(self, name), options)
        for name, check in _CHECKS.items():
            value = getattr(self, name)
            if name != "rounds" or value is not None:
                check(name, value)
                checks.shape(name, value, ())
                object.__setattr__(self, name, (int if check is checks.count else float)(value))

    def canonical(self) -> "Settings":
        """The same detector, with every setting that plays no part at its default."""
        idle = [] if self.kernel.startswith("rbf") else ["sharpness"]
        idle += ["lam", "gamma", "p_pos", "p_neg"] if self.rounds == 1 else []
        return dataclasses.replace(self, **{name: getattr(Settings, name) for name in idle})


_CHECKS = {
    "sharpness": checks.positive,
    "C": checks.positive,
    "lam": checks.non_negative,
    "gamma": checks.non_negative,
    "p_pos": checks.fraction,
    "p_neg": checks.fraction,
    "rounds": checks.count,
    "top": checks.count,
}

# Four ways to select, from the paper's to the classical one of a single witness against all
# negative shots. Their full product would cost twenty times as much, and overfit small sets.
_SELECTIONS = (
    {"lam": 0.1, "gamma": 0.1, "p_pos": 0.1, "p_neg": 0.5, "rounds": (2, 3, 1)},
    {"lam": 0.5, "gamma": 1.0, "p_pos": 0.5, "p_neg": 0.5, "rounds": (2, 3)},
    {"lam": 0.8, "gamma": 0.1, "p_pos": 0.1, "p_neg": 1.0, "rounds": (2, 3)},
    {"lam": 0.0, "gamma": 0.0, "p_pos": ONE_SHOT, "p_neg": 1.0, "rounds": (3, 6)},  # slow to settle
)


def one_of(name: str, value: Any, options: Sequence[str]) -> None:
    if value not in options:
        raise ValueError(f"{name} is {value!r}; expected one of {', '.join(options)}.")


def grid(**axes: Any) -> list[dict[str, Any]]:
    """Every combination of the values, the last name changing fastest.

    Example:
      >>> grid(lam=[0.1, 1], gamma=0)
      [{'lam': 0.1, 'gamma': 0}, {'lam': 1, 'gamma': 0}]
    """
    values = [np.atleast_1d(np.asarray(axis, object)) for axis in axes.values()]
    return [dict(zip(axes, point, strict=True)) for point in itertools.product(*values)]


def candidates(search: str, method: str, rows: int, given: dict[str, Any]) -> list[Settings]:
    """What a search tries, in order of preference. `given` values replace the search's own."""
    one_of("search", search, SEARCHES)
    one_of("method", method, METHODS)
    for name, values in given.items():
        one_of("A setting", name, [field.name for field in dataclasses.fields(Settings)])
        if not np.size(values):
            raise ValueError(f"{name} has no values to try.")

    points: list[dict[str, Any]]
    if search == "default":
        scalings = "norm", "columns"
        models = grid(kernel="linear", scaling=scalings, C=(1.0, 10.0, 0.1))
        if rows <= _MAX_RBF_ROWS:
            models += grid(kernel="rbf", scaling=scalings, sharpness=(1.0, 3.0), C=(1.0, 10.0))
        selections = [point for own in _SELECTIONS for point in grid(**own, top=(1, 3, ALL_SHOTS))]
        points = [model | selection for model, selection in itertools.product(models, selections)]
    elif search == "paper":
        points = grid(scaling="none", lam=_PAPER_DECADES, gamma=_PAPER_DECADES)
    else:
        points = [{}]
    first_round: dict[str, Any] = {"rounds": 1} if method == "sil" else {}
    rest = dict.fromkeys(tuple(item for item in p.items() if item[0] not in given) for p in points)
    merged: Any = (dict(point) | fixed | first_round for point in rest for fixed in grid(**given))
    return list(dict.fromkeys(Settings(**point).canonical() for point in merged))
