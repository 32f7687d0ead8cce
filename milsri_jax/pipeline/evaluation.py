"""How well a detector does: on a test set, or by nested cross-validation."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from milsri_jax.core import checks
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.splits import unseen
from milsri_jax.methods.folds import assign_folds, trainable
from milsri_jax.metrics.ranking import average_precision, roc_auc
from milsri_jax.pipeline.detector import Detector
from milsri_jax.pipeline.localisation import IOUS, Truth
from milsri_jax.pipeline.progress import progress_bar
from milsri_jax.pipeline.segments import Timeline, timeline
from milsri_jax.pipeline.training import require_both_classes, train

Report = dict[str, Any]

_MEANS = (
    {"accuracy": "accuracy", "auc": "auc", "map": "ap"}
    | {name: name for name in ("instance_auc", "frame_auc", "frame_ap")}
    | {f"map@{iou}": f"ap@{iou}" for iou in IOUS}
)


def evaluate(
    detector: Detector, data: Dataset, truth: str | os.PathLike[str] | None = None
) -> Report:
    """Measures `detector` on labelled videos, for those of its events that the labels name.

    If the videos have a split, only its test part is measured.

    Returns:
      `accuracy`, `auc` and `map` as fractions, averaged over events, and each event's own under
      `events`. `instance_auc` is there when shots have labels. What is undefined is None.
      `truth`, a file of annotated intervals, adds `frame_auc`, `frame_ap` and `map@IoU`, and the
      same for `any_event`. It also labels the videos, if they have no labels.
    """
    intervals = None if truth is None else Truth(Path(truth), data)
    if intervals and not data.events:
        data = intervals.labelled(detector.events)
    if not data.events:
        raise ValueError("The data has no labels to evaluate on. Give them with --labels.")
    shared = detector.labelled(data)
    data = shared if shared.events else data.with_events(detector.events)  # which names the gap
    columns = [detector.events.index(event) for event in data.events]
    data = data if data.split is None else unseen(data.for_testing())
    found = detector.predict(data)
    everything = np.ones(len(data.ids), bool)
    events = _measures(data, everything, found.log_odds[:, columns], found.shot_scores[:, columns])
    if intervals is None:
        return _report(events)
    intervals.check_labels(data)
    shots = Timeline(*(part[:, columns] for part in timeline(detector, found)))
    return _report(events, *intervals.measure(data, shots))


def cross_validate(
    data: Dataset,
    *,
    folds: int = 10,
    inner_folds: int = 5,
    seed: int = 0,
    truth: str | os.PathLike[str] | None = None,
    progress: bool = False,
    **options: Any,
) -> Report:
    """Runs all of `train`, with its `options`, on each fold's training videos alone.

    A split is the only fold. Groups that an encoder has seen train in every fold.

    Returns:
      As `evaluate`. A video measure is taken over all held-out videos together, and `instance_auc`
      is the mean over folds. Each has its standard deviation over folds beside it, as `*_std`.
      Measures of when are taken over all held-out videos together.
    """
    intervals = None if truth is None else Truth(Path(truth), data)
    if intervals:
        data = data if data.events else intervals.labelled(intervals.events)
        intervals.check_labels(data)
    require_both_classes(data)
    checks.folds(folds)
    checks.non_negative("seed", seed)
    if data.split is not None:
        detector = train(data, folds=inner_folds, seed=seed, progress=progress, **options)
        return evaluate(detector, data, truth) | {"folds": 1}
    tested = unseen(data, by_group=True)
    require_both_classes(tested)
    fold_of = assign_folds(tested.signs, data.groups, folds, seed)
    for event, enough in zip(data.events, trainable(tested.signs, fold_of), strict=True):
        if not enough:
            raise ValueError(
                f"Event {event!r} cannot be cross-validated: one of its classes lies in a single "
                "video or group. Label more videos, or choose another event with --positive."
            )

    log_odds, by_fold = np.zeros(data.labels.shape), []
    per_shot = len(data.bags.valid), len(data.events)
    shots = Timeline(np.zeros(per_shot), np.zeros(per_shot, bool))
    with progress_bar(int(fold_of.max()) + 1, "Cross-validating", "fold", progress) as bar:
        for fold in range(fold_of.max() + 1):
            held_out = fold_of == fold
            rest = data.using(~np.isin(data.groups, data.groups[held_out]))
            detector = train(rest, folds=inner_folds, seed=seed, **options)
            found, rows = detector.predict(data), held_out[np.asarray(data.bags.bag_of_row)]
            for whole, part in zip(shots, timeline(detector, found), strict=True):
                whole[rows] = part[rows]
            log_odds[held_out] = found.log_odds[held_out]
            by_fold.append(_measures(data, held_out, found.log_odds, found.shot_scores))
            bar.update()

    events = _measures(data, fold_of >= 0, log_odds, None)
    for event, measures in events.items():
        for name in [name for name in by_fold[0][event] if name != "positives"]:
            values = [fold[event][name] for fold in by_fold]
            measures.setdefault(name, _over_defined(np.mean, values))
            measures[f"{name}_std"] = _over_defined(np.std, values)
    when = intervals.measure(tested, shots) if intervals else ()
    return _report(events, *when) | {"folds": len(by_fold)}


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
        events[event] = {"positives": int(truth.sum())} | _plain(measures)
    return events


def _plain(measures: Report) -> Report:
    return {name: None if np.isnan(value) else float(value) for name, value in measures.items()}


def _report(
    events: dict[str, Report], when: Sequence[Report] = (), any_event: Report | None = None
) -> Report:
    for measures, more in zip(events.values(), when, strict=False):
        measures |= _plain(more)
    means = {
        overall: _over_defined(np.mean, [measures[name] for measures in events.values()])
        for overall, name in _MEANS.items()
        if all(name in measures for measures in events.values())
    }
    return means | {"events": events} | ({"any_event": _plain(any_event)} if any_event else {})


def _over_defined(statistic: Any, values: list[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(statistic(defined)) if defined else None
