"""The settings of a detector, and the sets of them that a search tries."""

import dataclasses
from typing import Any

import numpy as np

from milsri_jax.core import checks
from milsri_jax.core.checks import one_of
from milsri_jax.methods.catalogue import ALL_SHOTS, METHODS, grid

KERNELS = ("linear", "rbf", "rbf_fourier", "intersection", "chi2")
SCALINGS = ("norm", "columns", "none")
SEARCHES = ("default", "paper", "none")

_MAX_RBF_ROWS = 20_000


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
    rounds: int | None = None  # None stops by the method's own rule; a network's are epochs
    top: int = 1  # a video scores the mean of this many best shots; "all" means ALL_SHOTS
    method: str = "milsri"
    k: float = 0.5  # SMIL-TopK's shots from each video: a share if below 1, or else a count
    C_p: float = 10.0  # ∝SVM's cost of missing the proportion
    proportion: float = 1.0  # of positive shots that ∝SVM expects in a positive video
    hidden: int = 128  # a network's width
    learning_rate: float = 1e-3

    def __post_init__(self) -> None:
        if str(self.top) == "all":
            object.__setattr__(self, "top", ALL_SHOTS)
        for name, options in (("kernel", KERNELS), ("scaling", SCALINGS), ("method", [*METHODS])):
            one_of(name, getattr(self, name), options)
        for name, check in CHECKS.items():
            value = getattr(self, name)
            if name != "rounds" or value is not None:
                check(name, value)
                checks.shape(name, value, ())
                object.__setattr__(self, name, (int if check is checks.count else float)(value))

    def in_use(self) -> dict[str, Any]:
        """The settings that have a part in this detector."""
        method = METHODS[self.method]
        idle = [] if self.kernel.startswith("rbf") else ["sharpness"]
        idle += method.own if self.rounds == 1 and not method.network else []
        return {name: getattr(self, name) for name in method.settings if name not in idle}

    def canonical(self) -> "Settings":
        """The same detector, with every other setting at its default."""
        return Settings(method=self.method, **self.in_use())


def _share_or_count(name: str, value: Any) -> Any:
    expected = "a share between 0 and 1, or a whole number"
    return checks.require(name, value, expected, lambda v: (v > 0) & ((v < 1) | (v % 1 == 0)))


CHECKS = {
    "sharpness": checks.positive,
    "C": checks.positive,
    "lam": checks.non_negative,
    "gamma": checks.non_negative,
    "p_pos": checks.fraction,
    "p_neg": checks.fraction,
    "rounds": checks.count,
    "top": checks.count,
    "k": _share_or_count,
    "C_p": checks.non_negative,
    "proportion": checks.fraction,
    "hidden": checks.count,
    "learning_rate": checks.positive,
}


def candidates(search: str, method: str, rows: int, given: dict[str, Any]) -> list[Settings]:
    """What a search tries, in order of preference. `given` values replace the search's own."""
    one_of("search", search, SEARCHES)
    one_of("method", method, [*METHODS])
    entry = METHODS[method]
    for name, values in given.items():
        one_of(f"A setting of {method}", name, entry.settings)
        if not np.size(values):
            raise ValueError(f"{name} has no values to try.")

    points: list[dict[str, Any]]
    if search == "default":
        models = [{}] if entry.network else _svms(rows, entry.cost)
        points = [model | own for model in models for axes in entry.default for own in grid(**axes)]
    elif search == "paper":
        points = grid(scaling="none", **entry.paper)
    else:
        points = [{}]
    rest = dict.fromkeys(tuple(item for item in p.items() if item[0] not in given) for p in points)
    merged: Any = (
        {**entry.start, **dict(point), **values, **entry.fixed, "method": method}
        for point in rest
        for values in grid(**given)
    )
    return list(dict.fromkeys(Settings(**point).canonical() for point in merged))


def _svms(rows: int, cost: float) -> list[dict[str, Any]]:
    scalings = "norm", "columns"
    models = grid(kernel="linear", scaling=scalings, C=(cost, 10 * cost, cost / 10))
    if rows <= _MAX_RBF_ROWS:
        models += grid(kernel="rbf", scaling=scalings, sharpness=(1.0, 3.0), C=(cost, 10 * cost))
    return models
