"""Cross-validates every setting for several events at once, and refits the winners."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from milsri_jax.core import checks
from milsri_jax.core.bags import Bags
from milsri_jax.core.dual import Space
from milsri_jax.core.loop import Lane, Rule, StopReason, TrainsOn, arrange
from milsri_jax.core.rows import Rows
from milsri_jax.methods import baselines, milsri
from milsri_jax.methods.catalogue import METHODS
from milsri_jax.methods.fitting import plain_lane
from milsri_jax.methods.gram import narrowed
from milsri_jax.methods.lanes import Step, drive
from milsri_jax.methods.settings import Settings
from milsri_jax.methods.views import Recipe, views
from milsri_jax.metrics.ranking import average_precision, roc_auc

_MAX_ROUNDS = 50
TOL = 1e-3

Merit = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""(positive [N], held-out scores [..., N], folds [N]) -> [...]; higher is better."""


class Choice(NamedTuple):
    settings: Settings
    scores: np.ndarray  # [V], each from the model that did not see its fold; NaN if left out
    pair_merits: np.ndarray  # [P, 3]: each lam and gamma that was tried, and its best merit


class Model(NamedTuple):
    """Scores a shot as w . (feature_map(x) - centre) + b."""

    feature_map: Any  # None, a `kernels.FeatureMap`, or a network
    centre: np.ndarray
    w: np.ndarray
    b: float
    selected: np.ndarray  # [rounds + 1, 2]: positive and negative shots, at first and by round

    @property
    def rounds(self) -> int:
        return len(self.selected) - 1


def pooled_merit(positive: np.ndarray, scores: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The mean of AP and AUC over all folds' scores together.

    That favours settings whose scores are comparable between folds, as one threshold needs.
    """
    return (average_precision(positive, scores) + roc_auc(positive, scores)) / 2


def mean_fold_ap(positive: np.ndarray, scores: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The paper's measure: AP, averaged over the folds that hold a positive."""
    parts = [folds == fold for fold in np.unique(folds[positive])]
    return np.mean([average_precision(positive[part], scores[..., part]) for part in parts], 0)


def lane_count(candidates: Sequence[Settings]) -> int:
    """How many times `held_out_scores` ticks for each event and fold."""
    return len({_trajectory(candidate) for candidate in candidates})


def held_out_scores(
    bags: Bags,
    signs: np.ndarray,  # [E, V]
    folds: np.ndarray,  # [V]; -1 takes no part
    candidates: Sequence[Settings],
    tol: float,
    seed: int = 0,
    tick: Callable[[], Any] = lambda: None,  # called as each lane ends
    mesh: jax.sharding.Mesh | None = None,
) -> np.ndarray:  # [E, candidates, V]
    """Each video's score under each candidate, from a model that did not see its fold."""
    held_out = folds == np.arange(folds.max() + 1)[:, None]
    training = ~held_out & (folds >= 0)
    scores = np.full((len(signs), len(candidates), len(folds)), np.nan, np.float32)
    tops = tuple(sorted({candidate.top for candidate in candidates}))
    rule = _rule(candidates[0])

    for recipe, members in _group(candidates, _recipe).items():
        readers = _group(candidates, _trajectory, members)
        for view in views(bags, recipe, training, seed):
            rows = narrowed(view.rows).rows
            keys = list(itertools.product(range(len(signs)), view.cost_factors, readers))
            lanes = [
                _lane(rows, signs[event] * training[fold], path, view.cost_factors[fold])
                for event, fold, path in keys
            ]
            limits = [max(_last_round(candidates[i]) for i in readers[path]) for *_, path in keys]
            for step in _steps(rule, bags, rows, lanes, len(signs), limits, tol, tops, mesh):
                event, fold, path = keys[step.lane]
                for i in readers[path]:  # a lane that stops early keeps its model for later rounds
                    if step.round <= _last_round(candidates[i]):
                        readout = step.summary.pooled[tops.index(candidates[i].top)]
                        np.copyto(scores[event, i], readout, where=held_out[fold])
                if step.stop_reason != StopReason.RUNNING:
                    tick()
    return scores


def choose(
    candidates: Sequence[Settings],
    scores: np.ndarray,  # [candidates, V]
    signs: np.ndarray,  # [V]
    folds: np.ndarray,
    merit: Merit,
) -> Choice:
    """One event's best candidate, the first on ties."""
    used = signs != 0
    merits = merit(signs[used] > 0, scores[:, used], folds[used])
    best = int(np.argmax(merits))
    selecting = [i for i, candidate in enumerate(candidates) if "lam" in candidate.in_use()]
    pairs = _group(candidates, lambda settings: (settings.lam, settings.gamma), selecting)
    pair_merits = np.reshape([(*pair, merits[own].max()) for pair, own in pairs.items()], (-1, 3))
    return Choice(candidates[best], np.where(used, scores[best], np.nan), pair_merits)


def refit(
    bags: Bags,
    signs: np.ndarray,
    chosen: Sequence[Settings],
    seed: int = 0,
    mesh: jax.sharding.Mesh | None = None,
) -> list[Model]:
    """One model per event. Scaling and kernel maps learn from the videos that any event uses."""
    models: dict[int, Model] = {}
    rule = _rule(chosen[0])
    for recipe, events in _group(chosen, _recipe).items():
        ((feature_map, rows, _),) = views(bags, recipe, np.atleast_2d(signs.any(0)), seed)
        lanes = [_lane(rows, signs[event], chosen[event], 1.0) for event in events]
        limits = [_last_round(chosen[event]) for event in events]
        counts = [[shots_by_class(bags, signs[event])] for event in events]
        for step in _steps(rule, bags, rows, lanes, len(events), limits, TOL, (), mesh):
            own = counts[step.lane]
            own.append(own[0] if rule.trains_on == TrainsOn.MEANS else step.summary.selected)
            w, b = step.summary.w * rows.scale, float(step.summary.b)
            models[events[step.lane]] = Model(feature_map, rows.centre, w, b, np.array(own))
    return [models[event] for event in range(len(signs))]


def shots_by_class(bags: Bags, signs: np.ndarray) -> np.ndarray:
    return np.array([np.asarray(bags.lengths)[signs == sign].sum() for sign in (1, -1)])


def _group[Key](
    settings: Sequence[Settings], key: Callable[[Settings], Key], among: Sequence[int] | None = None
) -> dict[Key, list[int]]:
    groups: dict[Key, list[int]] = {}
    for i in range(len(settings)) if among is None else among:
        groups.setdefault(key(settings[i]), []).append(i)
    return groups


def _recipe(settings: Settings) -> Recipe:
    return Recipe(settings.kernel, settings.scaling, settings.sharpness)


def _trajectory(settings: Settings) -> Settings:
    """Equal for candidates that differ only in which round they read, and how they pool it."""
    return dataclasses.replace(settings, top=1, rounds=settings.rounds and _MAX_ROUNDS)


def _last_round(settings: Settings) -> int:
    return settings.rounds or _MAX_ROUNDS


def _rule(settings: Settings) -> Rule:
    return milsri.RULE if settings.method == "milsri" else baselines.RULES[settings.method]


def _lane(rows: Rows, signs: np.ndarray, settings: Settings, cost_factor: float) -> Lane:
    own = {name: getattr(settings, name) for name in METHODS[settings.method].own}
    if settings.method == "milsri":
        own["min_change"] = None if settings.rounds is None else 0
    make = milsri.make_lane if settings.method == "milsri" else plain_lane
    lane = make(signs, rows.centre.dtype, settings.C, **own)
    return lane._replace(C=np.asarray(settings.C * cost_factor, rows.centre.dtype))  # type: ignore[arg-type]


def _steps(
    rule: Rule,
    bags: Bags,
    rows: Rows,
    lanes: list[Lane],
    events: int,
    limits: Sequence[int],
    tol: float,
    *more: Any,
) -> Iterator[Step]:
    bags, rows = arrange(rule, bags, rows)
    space = Space(rows, rows.squared_norms(), np.zeros_like(rows.centre))
    for step in drive(rule, bags, space, lanes, events, limits, tol, *more):
        checks.converged(step.gap, max(tol, checks.USABLE_GAP))
        yield step
