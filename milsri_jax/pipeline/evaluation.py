"""How well a detector does: on a test set, or by nested cross-validation."""

from typing import Any

import numpy as np

from milsri_jax.core import checks
from milsri_jax.data.dataset import DEFAULT_EVENT, Dataset
from milsri_jax.methods.folds import assign_folds, trainable
from milsri_jax.metrics.ranking import average_precision, roc_auc
from milsri_jax.pipeline.detector import Detector
from milsri_jax.pipeline.training import progress_bar, require_both_classes, train

Report = dict[str, Any]


def evaluate(detector: Detector, data: Dataset) -> Report:
    """Measures `detector` on labelled videos, for those of its events that the labels name.

    Returns:
      `accuracy`, `auc` and `map` as fractions, averaged over events, and each event's own under
      `events`. `instance_auc` is there when shots have labels. What is undefined is None.
    """
    if not data.events:
        raise ValueError("The data has no labels to evaluate on. Give them with --labels.")
    if len(detector.events) == len(data.events) == 1 and DEFAULT_EVENT in (
        detector.events + data.events
    ):
        data = data.replace(events=detector.events)
    known = {event.casefold() for event in data.events}
    columns = [e for e, event in enumerate(detector.events) if event.casefold() in known]
    data = data.with_events([detector.events[e] for e in columns] or detector.events)
    found = detector.predict(data)
    everything = np.ones(len(data.ids), bool)
    return _report(
        _measures(data, everything, found.log_odds[:, columns], found.shot_scores[:, columns])
    )


def cross_validate(
    data: Dataset,
    *,
    folds: int = 10,
    inner_folds: int = 5,
    seed: int = 0,
    progress: bool = False,
    **options: Any,
) -> Report:
    """Runs all of `train`, with its `options`, on each fold's training videos alone.

    Returns:
      As `evaluate`. A video measure is taken over all held-out videos together, and `instance_auc`
      is the mean over folds. Each has its standard deviation over folds beside it, as `*_std`.
    """
    require_both_classes(data)
    checks.folds(folds)
    checks.non_negative("seed", seed)
    fold_of = assign_folds(data.signs, data.groups, folds, seed)
    for event, enough in zip(data.events, trainable(data.signs, fold_of), strict=True):
        if not enough:
            raise ValueError(
                f"Event {event!r} cannot be cross-validated: one of its classes lies in a single "
                "video or group. Label more videos, or choose another event with --positive."
            )

    log_odds, by_fold = np.zeros(data.labels.shape), []
    with progress_bar(int(fold_of.max()) + 1, "Cross-validating", "fold", progress) as bar:
        for fold in range(fold_of.max() + 1):
            held_out = fold_of == fold
            rest = data.replace(use=data.use & ~held_out[:, None])
            found = train(rest, folds=inner_folds, seed=seed, **options).predict(data)
            log_odds[held_out] = found.log_odds[held_out]
            by_fold.append(_measures(data, held_out, found.log_odds, found.shot_scores))
            bar.update()

    events = _measures(data, fold_of >= 0, log_odds, None)
    for event, measures in events.items():
        for name in [name for name in by_fold[0][event] if name != "positives"]:
            values = [fold[event][name] for fold in by_fold]
            measures.setdefault(name, _over_defined(np.mean, values))
            measures[f"{name}_std"] = _over_defined(np.std, values)
    return _report(events) | {"folds": len(by_fold)}


def _measures(
    data: Dataset, videos: np.ndarray, log_odds: np.ndarray, shot_scores: np.ndarray | None
) -> dict[str, Report]:
    events = {}
    for e, event in enumerate(data.events):
        used = videos & data.use[:, e]
        truth, odds = data.labels[used, e], log_odds[used, e]
        measures = {
            "accuracy": np.mean((odds > 0) == truth) if used.any() else np.nan,
            "auc": roc_auc(truth, odds),
            "ap": average_precision(truth, odds),
        }
        if data.shot_labels is not None and shot_scores is not None:
            rows = used[np.asarray(data.bags.bag_of_row)] & np.asarray(data.bags.valid)
            rows &= data.shot_labels[:, e] >= 0
            measures["instance_auc"] = roc_auc(data.shot_labels[rows, e], shot_scores[rows, e])
        defined = {name: None if np.isnan(v) else float(v) for name, v in measures.items()}
        events[event] = {"positives": int(truth.sum())} | defined
    return events


def _report(events: dict[str, Report]) -> Report:
    names = {"accuracy": "accuracy", "auc": "auc", "map": "ap", "instance_auc": "instance_auc"}
    means = {
        overall: _over_defined(np.mean, [measures[name] for measures in events.values()])
        for overall, name in names.items()
        if all(name in measures for measures in events.values())
    }
    return means | {"events": events}


def _over_defined(statistic: Any, values: list[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(statistic(defined)) if defined else None
